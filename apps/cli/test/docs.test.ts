import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "../../..");
const pages = execFileSync("git", ["ls-files", "*.md"], { cwd: root, encoding: "utf8" })
  .trim()
  .split("\n")
  .map((path) => ({ path, text: readFileSync(join(root, path), "utf8") }));

// A comment before a sample names the file that it shows. Such files are compiled and run where they are.
const samples = pages.flatMap(({ path, text }) =>
  [...text.matchAll(/(?:<!-- (\S+) -->\n\n)?^```ts\n(.*?)^```/gms)].map(([, file, code], at) => ({
    page: path,
    at,
    file,
    code,
  })),
);

test("every sample compiles as strict TypeScript", { timeout: 180_000 }, () => {
  const sources = new Map(
    samples
      .filter(({ file }) => !file)
      .map(({ page, at, code }) => [join(import.meta.dirname, `${page.replaceAll("/", "_")}.${at + 1}.ts`), code]),
  );
  const { options } = ts.getParsedCommandLineOfConfigFile(join(root, "tsconfig.json"), {}, ts.sys);
  const host = ts.createCompilerHost(options);
  const readFile = host.readFile.bind(host);
  host.readFile = (name) => sources.get(name) ?? readFile(name);
  const program = ts.createProgram([...sources.keys()], options, host);
  const problems = [...sources.keys()].flatMap((name) =>
    ts.getPreEmitDiagnostics(program, program.getSourceFile(name)),
  );
  expect(ts.formatDiagnostics(problems, host)).toBe("");
  expect(sources.size).toBeGreaterThan(10);
});

test.each(samples.filter(({ file }) => file))("$page shows $file as it is", ({ file, code }) => {
  expect(code).toBe(readFileSync(join(root, file), "utf8"));
});

test("every relative link leads to a file", () => {
  const broken = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/\]\((?!https?:|#)([^)#\s]+)/g)]
      .filter(([, target]) => !existsSync(join(root, dirname(path), target)))
      .map(([, target]) => `${path}: ${target}`),
  );
  expect(broken).toEqual([]);
});
