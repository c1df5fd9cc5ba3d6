import { defineConfig } from "vitest/config";

export default defineConfig({
  ssr: { resolve: { conditions: ["@kubeloom/source"] } },
  test: {
    include: ["{packages,apps}/*/test/**/*.test.ts"],
    // Most tests wait on real servers, so more workers than cores pays.
    maxWorkers: 3,
    testTimeout: 60_000,
    // The first hook on a new machine installs the servers.
    hookTimeout: 300_000,
    expect: { poll: { timeout: 20_000, interval: 20 }, requireAssertions: true },
  },
});
