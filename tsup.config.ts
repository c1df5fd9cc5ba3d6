import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { defineConfig } from "tsup";

interface Manifest {
  exports?: Record<string, Record<string, string>>;
}

// Every package and app builds with this file. A package's entries are its exports; an app's is src/main.ts.
const { exports } = JSON.parse(readFileSync("package.json", "utf8")) as Manifest;

export default defineConfig({
  entry: exports ? Object.values(exports).flatMap((entry) => entry["@kubeloom/source"] ?? []) : ["src/main.ts"],
  tsconfig: fileURLToPath(new URL("tsconfig.base.json", import.meta.url)),
  format: "esm",
  target: "node22",
  clean: true,
  // Otherwise "node:sqlite" becomes "sqlite", which does not exist.
  removeNodeProtocol: false,
  dts: exports ? { compilerOptions: { ignoreDeprecations: "6.0" } } : false,
});
