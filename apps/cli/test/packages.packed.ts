import { execFile } from "node:child_process";
import { copyFile, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { condaEnvironment, scratchDirectory, startCluster, startKcp } from "@kubeloom/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";

const root = join(import.meta.dirname, "../../..");
const scratch = await scratchDirectory();
const packages = await readdir(join(root, "packages"));
const apps = (await readdir(join(root, "apps"))).filter((name) => name !== "bench" && name !== "cli");
const tarballs: Record<string, string> = {};
const nodes: string[] = [];
const servers: AsyncDisposable[] = [scratch];

// What pnpm tells the scripts that it runs is not what a user's npm would see.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_(registry|cafile))|NODE_PATH$)/.test(name)),
);

async function run(cwd, command, ...args) {
  const options = { cwd, env, maxBuffer: 1 << 24 };
  const { stdout } = await promisify(execFile)(command, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

/** An empty project outside the checkout, with one dependency. The siblings that it declares come as tarballs too. */
async function install(name, spec, overrides = {}) {
  const project = join(scratch.path, name.replace("/", "-"));
  await mkdir(project);
  await writeFile(
    join(project, "package.json"),
    JSON.stringify({ type: "module", dependencies: { [name]: spec }, overrides }),
  );
  await run(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund");
  return project;
}

const installPacked = (name) => install(`@kubeloom/${name}`, tarballs[`@kubeloom/${name}`], tarballs);

beforeAll(async () => {
  await run(root, "pnpm", "build");
  const packed = await run(
    root,
    "pnpm",
    "--filter=@kubeloom/*",
    "pack",
    "--json",
    `--pack-destination=${scratch.path}`,
  );
  for (const { name, filename } of JSON.parse(packed)) tarballs[name] = `file:${filename}`;
  for (const version of [22, 24]) nodes.push(join(await condaEnvironment([`nodejs=${version}`]), "bin/node"));
  const [cluster, kcp] = await Promise.all([startCluster(), startKcp()]);
  servers.push(cluster, kcp);
  Object.assign(env, { KUBECONFIG: cluster.kubeconfig, KCP_KUBECONFIG: kcp.kubeconfig, KCP_SHARD: kcp.shards[0].url });
});
afterAll(() => Promise.all(servers.map(async (server) => server[Symbol.asyncDispose]())));

describe.concurrent("installed elsewhere", () => {
  test.for(packages)("%s is sound, compiles strictly, and runs on Node 22 and 24", async (name, { expect }) => {
    const tarball = tarballs[`@kubeloom/${name}`].slice("file:".length);
    await run(root, "pnpm", "exec", "publint", "--strict", tarball);
    await run(root, "pnpm", "exec", "attw", "--profile=esm-only", tarball);

    const project = await installPacked(name);
    const installed = await readdir(join(project, "node_modules"), { recursive: true });
    expect(installed.filter((path) => path === "mqtt" || path === "@kubernetes")).toEqual([]);
    if (name === "indexer" || name === "workqueue") {
      expect(
        JSON.parse(await readFile(join(project, "node_modules/@kubeloom", name, "package.json"), "utf8")).dependencies,
      ).toBeUndefined();
    }
    await copyFile(join(import.meta.dirname, "consumers", `${name}.ts`), join(project, "main.ts"));
    const typeRoots = join(root, "node_modules/@types");
    await run(
      project,
      join(root, "node_modules/.bin/tsc"),
      "main.ts",
      "--strict",
      "--module",
      "nodenext",
      "--target",
      "es2023",
      "--types",
      "node",
      "--typeRoots",
      typeRoots,
    );
    for (const node of nodes) expect(await run(project, node, "main.js")).toBe(`${name} works\n`);
  });

  test.for(apps)("the app %s has its command", async (name, { expect }) => {
    await run(root, "pnpm", "exec", "publint", "--strict", tarballs[`@kubeloom/${name}`].slice("file:".length));
    const project = await installPacked(name);
    const bin = join(project, "node_modules/.bin", name === "demo" ? "kubeloom-demo" : name);
    for (const node of nodes) {
      expect(await run(project, node, bin, "--help")).toContain("Usage");
      await expect(run(project, node, bin, "--no-such-flag")).rejects.toThrow(/--no-such-flag/);
    }
  });
});

test("an install from git gives a command that runs the demo and each app", async () => {
  const project = await install("kubeloom", `git+file://${root}`);
  const kubeloom = (...args) => run(project, nodes[0], "node_modules/.bin/kubeloom", ...args);
  for (const name of apps) expect(await kubeloom(name, "--help")).toContain("Usage");
  expect(await kubeloom("demo")).toMatch(/http:\/\/127\.0\.0\.1:\d+/);
});

test("a release can be versioned, and published in a dry run", async () => {
  const clone = join(scratch.path, "release");
  await run(root, "git", "clone", "--quiet", root, clone);
  await run(clone, "pnpm", "install", "--frozen-lockfile", "--prefer-offline");
  await writeFile(join(clone, ".changeset/trial.md"), '---\n"@kubeloom/indexer": patch\n---\n\nA trial.\n');
  await run(clone, "pnpm", "exec", "changeset", "version");
  const versions = await Promise.all(
    packages.map(
      async (name) => JSON.parse(await readFile(join(clone, "packages", name, "package.json"), "utf8")).version,
    ),
  );
  expect(new Set(versions).size).toBe(1);
  expect(versions[0]).not.toBe(JSON.parse(await readFile(join(root, "packages/indexer/package.json"), "utf8")).version);
  const published = await run(
    root,
    "pnpm",
    "--recursive",
    "publish",
    "--dry-run",
    "--no-git-checks",
    "--force",
    "--json",
  );
  expect(
    JSON.parse(published)
      .map(({ name }) => name)
      .sort(),
  ).toEqual([...packages, ...apps].map((name) => `@kubeloom/${name}`).sort());
});
