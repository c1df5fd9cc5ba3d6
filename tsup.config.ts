import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { defineConfig } from "tsup";

interface Manifest {
  bin?: Record<string, string>;
  exports: Record<string, Record<string, string>>;
}

// Every package and app builds with this file. Its entries are its exports.
const { bin, exports } = JSON.parse(readFileSync("package.json", "utf8")) as Manifest;

export default defineConfig({
  entry: Object.values(exports).flatMap((entry) => entry["@kubeloom/source"] ?? []),
  tsconfig: fileURLToPath(new URL("tsconfig.base.json", import.meta.url)),
  format: "esm",
  target: "node22",
  clean: true,
  // Otherwise "node:sqlite" becomes "sqlite", which does not exist.
  removeNodeProtocol: false,
  dts: bin ? false : { compilerOptions: { ignoreDeprecations: "6.0" } },
});
