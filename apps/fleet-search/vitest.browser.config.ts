import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";

export default defineConfig({
  ...base,
  root: import.meta.dirname,
  test: { ...base.test, include: ["test/*.browser.ts"] },
});
