import { mkdir, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { inspect } from "node:util";
import { scratchDirectory } from "@kubeloom/testing";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { connect, listContexts, loadConfig } from "../src/index.ts";

const scratch = await scratchDirectory();
afterAll(() => scratch.remove());
afterEach(() => void vi.unstubAllEnvs());

async function save(content: string | Buffer, name: string = crypto.randomUUID()) {
  const path = join(scratch.path, name);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, content);
  return path;
}

const CLEAN = `apiVersion: v1
kind: Config
current-context: dev
contexts:
- name: dev
  context: {cluster: one, user: me, namespace: team}
clusters:
- name: one
  cluster:
    server: https://127.0.0.1:6443
    certificate-authority: certs/ca.crt
users:
- name: me
  user:
    token: hunter2
`;

test.each([
  ["nothing odd", CLEAN],
  ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["a BOM", `\uFEFF${CLEAN}`],
  ["comments and empty documents", `# mine\n---\n---\n${CLEAN}---\n# the end\n`],
  ["null lists", `${CLEAN}preferences: {}\nextensions: null`],
])("a kubeconfig with %s is read", async (_, content) => {
  expect(await loadConfig({ kubeconfig: await save(content) })).toMatchObject({
    server: "https://127.0.0.1:6443",
    namespace: "team",
    caFile: join(scratch.path, "certs/ca.crt"),
    token: "hunter2",
  });
});

test.each([
  [CLEAN.replace("hunter2", '"hunter2'), /is not valid YAML or JSON: .* at line \d+/],
  [CLEAN.replace("hunter2", "*hunter2"), "is not valid YAML"],
  [Buffer.from(CLEAN, "utf16le"), "save it as UTF-8"],
  [Buffer.from(CLEAN.replace("team", "équipe"), "latin1"), "save it as UTF-8"],
  ["hunter2", "its content must be a mapping"],
  ["", "has no current-context"],
  [CLEAN.replace("current-context: dev", "current-context: prod"), 'has no context "prod"; it has dev'],
  [CLEAN.replace("user: me", "user: you"), 'has no user "you"'],
  [CLEAN.replace("server:", "host:"), "clusters[0].cluster.server is missing"],
  [CLEAN.replace("https:", "ftp:"), "must be a URL"],
  [CLEAN.replace("hunter2", "[hunter2]"), "users[0].user.token must be a string"],
  [CLEAN.replace("token:", "client-certificate-data:"), "client-certificate-data is not base64-encoded PEM"],
  [CLEAN.replace("certificate-authority: certs/ca.crt", 'insecure-skip-tls-verify: "false"'), "must be true or false"],
  [CLEAN.replace("certificate-authority: certs/ca.crt", "proxy-url: ftp://me:hunter2@a"), "proxy-url must be a URL"],
  [`${CLEAN}    as-groups: [a]\n`, "user.as is missing"],
  [`${CLEAN}- name: me\n`, 'repeats "me"'],
])("wrong kubeconfig %# gets one line that names the cause, and no secret", async (content, cause) => {
  const connecting = connect({ kubeconfig: await save(content) });
  await expect(connecting).rejects.toThrow(cause);
  const error = await connecting.catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "BAD_CONFIG", message: expect.not.stringContaining("\n") });
  expect(inspect(error)).not.toContain("hunter2");
});

test("files in KUBECONFIG merge: the first wins, and each path is relative to its own file", async () => {
  const first = await save("current-context: dev\nusers:\n- name: me\n  user: {tokenFile: token}\n", "a/config");
  const second = await save(CLEAN.replace("current-context: dev", "current-context: other"), "b/config");
  vi.stubEnv("KUBECONFIG", [join(scratch.path, "absent"), first, "", second].join(delimiter));
  expect(await loadConfig()).toMatchObject({
    token: undefined,
    tokenFile: join(scratch.path, "a/token"),
    caFile: join(scratch.path, "b/certs/ca.crt"),
  });
  expect(await listContexts()).toEqual(["dev"]);
});

test("in a pod with no kubeconfig, the service account is used, but not in place of a missing one", async () => {
  vi.stubEnv("HOME", scratch.path);
  vi.stubEnv("KUBECONFIG", "");
  vi.stubEnv("KUBERNETES_SERVICE_HOST", "::1");
  vi.stubEnv("KUBERNETES_SERVICE_PORT", "6443");
  expect(await loadConfig()).toMatchObject({
    server: "https://[::1]:6443",
    tokenFile: "/var/run/secrets/kubernetes.io/serviceaccount/token",
  });
  await expect(loadConfig({ kubeconfig: "absent" })).rejects.toThrow("There is no kubeconfig at");
});
