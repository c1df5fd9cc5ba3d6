import { defineConfig } from "tsup";

// The command that an install from git gets: every app with all its dependencies, in the root package's dist/.
export default defineConfig({
  entry: ["src/kubeloom.ts"],
  outDir: "../../dist",
  format: "esm",
  target: "node22",
  clean: true,
  silent: true,
  removeNodeProtocol: false,
  noExternal: [/^(?!@kubernetes\/client-node$)/],
  external: ["@kubernetes/client-node"],
  // For the dependencies that are CommonJS.
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  esbuildOptions(options) {
    options.conditions = ["@kubeloom/source"];
  },
});
