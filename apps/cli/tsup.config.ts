import { defineConfig } from "tsup";
import manifest from "./package.json" with { type: "json" };

const apps = Object.keys(manifest.dependencies).map((name) => name.replace("@kubeloom/", ""));

// The command that an install from git gets: one file for each app, with all its dependencies, in the root's dist/.
export default defineConfig({
  entry: { kubeloom: "src/kubeloom.ts", ...Object.fromEntries(apps.map((app) => [app, `../${app}/src/main.ts`])) },
  outDir: "../../dist",
  format: "esm",
  target: "node22",
  clean: true,
  silent: true,
  removeNodeProtocol: false,
  // Split off, a CommonJS package that is imported lazily would lose its named exports.
  splitting: false,
  noExternal: [/^(?!@kubernetes\/client-node$)/],
  external: ["@kubernetes/client-node"],
  // For the dependencies that are CommonJS.
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  esbuildOptions(options) {
    options.conditions = ["@kubeloom/source"];
  },
  esbuildPlugins: [
    {
      name: "apps-as-files",
      setup(build) {
        build.onResolve({ filter: /^@kubeloom\/[\w-]+\/main$/ }, ({ path }) => ({
          path: `./${path.split("/")[1]}.js`,
          external: true,
        }));
      },
    },
  ],
});
