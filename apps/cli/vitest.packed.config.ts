import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";

// These install from the npm registry, so they are not part of `test`.
export default defineConfig({
  ...base,
  test: { ...base.test, include: ["apps/cli/test/*.packed.ts"], testTimeout: 600_000 },
});
