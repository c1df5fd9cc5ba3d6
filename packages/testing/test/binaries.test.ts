import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { kubernetesBinary, listenOnLoopback, scratchDirectory } from "../src/index.ts";

afterEach(() => void vi.unstubAllEnvs());

/** A machine with no conda and an empty cache, and a local server that offers envtest releases. */
async function withEnvtest(hashOf) {
  const scratch = await scratchDirectory();
  const at = (...parts) => join(scratch.path, ...parts);
  await mkdir(at("controller-tools/envtest"), { recursive: true });
  await writeFile(at("controller-tools/envtest/etcd"), "#!/bin/sh\necho from envtest\n", { mode: 0o755 });
  execFileSync("tar", ["-czf", "envtest.tar.gz", "controller-tools/envtest/etcd"], { cwd: scratch.path });
  const archive = await readFile(at("envtest.tar.gz"));
  const release = (version) => `
  ${version}:
    envtest-${version}-${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}.tar.gz:
      hash: "${hashOf(archive)}"
      selfLink: ${url}/${version}`;
  const server = createServer((request, response) => {
    if (request.url === "/index")
      response.end(`releases:${["v1.34.2", "v1.34.10", "v1.3.0", "v1.35.0"].map(release).join("")}`);
    else response.writeHead(request.url === "/v1.34.10" ? 200 : 404).end(archive);
  });
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  onTestFinished(() => {
    server.close();
    return scratch.remove();
  });
  await mkdir(at("bin"));
  for (const tool of ["tar", "gzip", "chmod"]) {
    await symlink(execFileSync("sh", ["-c", `command -v ${tool}`], { encoding: "utf8" }).trim(), at("bin", tool));
  }
  vi.stubEnv("PATH", at("bin"));
  vi.stubEnv("KUBEBUILDER_ASSETS", "");
  vi.stubEnv("KUBELOOM_CACHE", at("cache"));
  vi.stubEnv("KUBELOOM_ENVTEST_INDEX", `${url}/index`);
  return { at, server };
}

const sha512 = (bytes) => createHash("sha512").update(bytes).digest("hex");

test("with no conda, the newest envtest patch release is installed, and then cached", async () => {
  const { server } = await withEnvtest(sha512);
  const [etcd, same] = await Promise.all([kubernetesBinary("etcd"), kubernetesBinary("etcd")]);
  expect([execFileSync(etcd, { encoding: "utf8" }), same]).toEqual(["from envtest\n", etcd]);
  server.close().closeAllConnections();
  expect(await kubernetesBinary("etcd")).toBe(etcd);
});

test("an archive with a wrong checksum is refused, and leaves nothing", async () => {
  const { at } = await withEnvtest(() => sha512("something else"));
  await expect(kubernetesBinary("etcd")).rejects.toThrow("does not match its published checksum");
  expect(await readdir(at("cache"))).toEqual([]);
});

test("KUBEBUILDER_ASSETS comes first", async () => {
  const { at } = await withEnvtest(sha512);
  vi.stubEnv("KUBEBUILDER_ASSETS", at("controller-tools/envtest"));
  expect(await kubernetesBinary("etcd")).toBe(at("controller-tools/envtest/etcd"));
  await expect(kubernetesBinary("kube-apiserver")).rejects.toThrow("There is no kube-apiserver in");
});
