// Each kubeconfig here is first given to the real kubectl. Where that connects, so must we.
import { execFile } from "node:child_process";
import { generateKeyPairSync, sign } from "node:crypto";
import { chmod, lstat, readFile, stat, symlink, writeFile } from "node:fs/promises";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:https";
import { connect as connectTcp, createServer as createTcpServer } from "node:net";
import { hostname } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { inspect, promisify } from "node:util";
import { createCertificateAuthority, kubernetesBinary, listenOnLoopback, startCluster } from "@kubeloom/testing";
import { condaEnvironment, type TestCluster } from "@kubeloom/testing";
import { KubeConfig } from "@kubernetes/client-node";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Client, connect } from "../src/index.ts";

const run = promisify(execFile);
let cluster: TestCluster;
beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());

async function save(content: string | Buffer) {
  const path = join(cluster.directory, crypto.randomUUID());
  await writeFile(path, content);
  return path;
}

const valuesOf = (server, user = { token: cluster.token }) => ({
  apiVersion: "v1",
  kind: "Config",
  "current-context": "a",
  contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
  clusters: [{ name: "a", cluster: server }],
  users: [{ name: "a", user }],
});
const kubeconfigOf = (server, user?) => save(JSON.stringify(valuesOf(server, user)));
const real = () => ({ server: cluster.url, "certificate-authority-data": btoa(cluster.ca) });

const kubectl = async (kubeconfig, ...args) =>
  run(await kubernetesBinary("kubectl"), ["--kubeconfig", kubeconfig, `--cache-dir=${kubeconfig}.cache`, ...args]);

async function kubeloom(kubeconfig) {
  await using client = await connect({ kubeconfig });
  return await client.text("/api");
}

async function bothConnect(kubeconfig) {
  const { stdout } = await kubectl(kubeconfig, "get", "--raw", "/api");
  expect(await kubeloom(kubeconfig)).toBe(stdout);
}

async function serve(server) {
  const port = await listenOnLoopback(server);
  onTestFinished(() => {
    server.close();
    server.closeAllConnections?.();
  });
  return port;
}

/** Node's arguments to do the same in a process of its own. */
const CONNECTING = [
  "--conditions=@kubeloom/source",
  "--input-type=module",
  "--eval",
  `import { connect } from "${join(import.meta.dirname, "../src/index.ts")}";
  console.log(await (await connect({ kubeconfig: process.argv[1] })).text("/api"));`,
];

const answerEmpty = (_, response) => response.end("{}");

describe("a file", () => {
  const yaml = (name = "dev") => `apiVersion: v1
kind: Config
current-context: ${name}
contexts:
- name: ${name}
  context: {cluster: one, user: me}
clusters:
- name: one
  cluster:
    server: ${cluster.url}
    certificate-authority-data: ${btoa(cluster.ca)}
users:
- name: me
  user:
    token: ${cluster.token}
`;

  test.each([
    ["a repeated key", () => yaml().replace("    token:", "    token: old\n    token:")],
    ["a second kubeconfig appended", () => yaml("old") + yaml()],
    ["a second document", () => `${yaml()}---\ncurrent-context: other\n`],
    ["a broken second document", () => `${yaml()}---\n"unfinished\n`],
    ["UTF-16 from PowerShell", () => Buffer.from(`\uFEFF${yaml().replaceAll("\n", "\r\n")}`, "utf16le")],
    ["big-endian UTF-16", () => Buffer.from(`\uFEFF${yaml()}`, "utf16le").swap16()],
    ["bare carriage returns", () => yaml().replaceAll("\n", "\r")],
    ["a name like a date", () => yaml("2027-01-04")],
    ["a name like a time", () => yaml("12:30")],
    ["a name like an exponent", () => yaml("e2")],
    ["a merged anchor", () => yaml().replace("{cluster: one, user: me}", "{<<: &base {cluster: one}, user: me}")],
    ["JSON with tabs", () => JSON.stringify(valuesOf(real()), undefined, "\t")],
    ["a key with no certificate", () => `${yaml()}    client-key: absent.key\n`],
    ["a token beside a missing token file", () => `${yaml()}    tokenFile: absent\n`],
  ])("with %s", async (_, content) => bothConnect(await save(content())));

  test("with a plugin that prints YAML", async () => {
    const apiVersion = "client.authentication.k8s.io/v1beta1";
    const output = await save(`apiVersion: ${apiVersion}\nkind: ExecCredential\nstatus:\n  token: ${cluster.token}\n`);
    await bothConnect(await kubeconfigOf(real(), { exec: { apiVersion, command: "cat", args: [output] } }));
  });

  test("with a bare address and a user that is not there, as for kubectl proxy", async () => {
    const server = `127.0.0.1:${await serve(createHttpServer(answerEmpty))}`;
    await bothConnect(await save(JSON.stringify({ ...valuesOf({ server }), users: null })));
  });
});

describe("a trusted certificate", () => {
  async function chain() {
    const root = await createCertificateAuthority();
    const intermediate = await createCertificateAuthority({ issuer: root });
    const own = await intermediate.issue({ name: "server" });
    const port = await serve(createServer({ key: own.key, cert: own.cert + intermediate.cert }, answerEmpty));
    const trusting = (ca) =>
      kubeconfigOf({ server: `https://127.0.0.1:${port}`, "certificate-authority-data": btoa(ca) });
    return { root, intermediate, own, trusting };
  }

  test.each(["root", "intermediate", "own"])("may be the %s one", async (which) => {
    const certificates = await chain();
    await bothConnect(await certificates.trusting(certificates[which].cert));
  });

  test("may follow a broken one", async () => {
    const { root, trusting } = await chain();
    await bothConnect(await trusting(`-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n${root.cert}`));
  });

  test("does not vouch for its siblings", async () => {
    const { root, intermediate, trusting } = await chain();
    const siblings = [await createCertificateAuthority({ issuer: root }), await intermediate.issue({ name: "other" })];
    for (const { cert } of siblings)
      await expect(kubeloom(await trusting(cert))).rejects.toMatchObject({ code: "CONNECTION_FAILED" });
  });

  test("also vouches for a proxy that speaks TLS", async () => {
    const proxy = createServer(await cluster.authority.issue({ name: "proxy" })).on("connect", (_, socket) => {
      const upstream = connectTcp(Number(new URL(cluster.url).port), "127.0.0.1").on("error", () => {});
      socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(upstream).pipe(socket);
    });
    await bothConnect(await kubeconfigOf({ ...real(), "proxy-url": `https://127.0.0.1:${await serve(proxy)}` }));
  });
});

test("an IPv6 address is checked against the certificate, also on a Node whose own check is broken", async () => {
  const port = await serve(createServer(await cluster.authority.issue({ name: "six", hosts: ["::1"] }), answerEmpty));
  // The machine may have no IPv6, so a proxy takes the connection to where the server listens.
  const proxy = createTcpServer((socket) =>
    socket.once("data", () => {
      socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(connectTcp(port, "127.0.0.1").on("error", () => {})).pipe(socket);
    }),
  );
  const via = { ...real(), "proxy-url": `http://127.0.0.1:${await serve(proxy)}` };
  const kubeconfig = await kubeconfigOf({ ...via, server: `https://[::1]:${port}` });
  await bothConnect(kubeconfig);
  await expect(kubeloom(await kubeconfigOf({ ...via, server: `https://[::2]:${port}` }))).rejects.toThrow(
    "does not match",
  );

  const node = join(await condaEnvironment(["nodejs=26.5"]), "bin/node");
  const { stdout } = await run(node, [...CONNECTING, kubeconfig]);
  expect(stdout).toBe("{}\n");
}, 300_000);

test("of two resources with one kind, we take the one that kubectl does", async () => {
  const apiVersion = "template.openshift.io/v1";
  const resources = ["processedtemplates", "templates"].map((name) => ({
    name,
    kind: "Template",
    namespaced: true,
    verbs: ["create", "get"],
  }));
  const version = { groupVersion: apiVersion, version: "v1" };
  const template = { apiVersion, kind: "Template", metadata: { namespace: "a", name: "b" } };
  const answers = {
    "/api": { kind: "APIVersions", versions: [] },
    "/apis": { kind: "APIGroupList", groups: [{ name: "template.openshift.io", versions: [version] }] },
    [`/apis/${apiVersion}`]: { kind: "APIResourceList", groupVersion: apiVersion, resources },
  };
  const asked = [];
  const server = createHttpServer((request, response) => {
    const [path] = request.url.split("?");
    if (path.endsWith("/b")) asked.push(path);
    response.setHeader("content-type", "application/json").end(JSON.stringify(answers[path] ?? template));
  });
  const kubeconfig = await kubeconfigOf({ server: `http://127.0.0.1:${await serve(server)}` });
  await kubectl(kubeconfig, "get", "-o", "name", "-f", await save(JSON.stringify(template)));
  await using client = await connect({ kubeconfig });
  await client.resource({ apiVersion, kind: "Template" }).get("a/b");
  expect(asked).toEqual(Array(2).fill(`/apis/${apiVersion}/namespaces/a/templates/b`));
});

describe("an expired OIDC token", () => {
  /** An identity provider whose refresh tokens are good for one use, and a server that takes its unexpired tokens. */
  async function provider({ loginInForm = false } = {}) {
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
    const valid = new Set();
    const idToken = (seconds) => {
      const body = `${part({ alg: "ES256" })}.${part({ exp: Math.floor(Date.now() / 1000) + seconds })}`;
      const token = `${body}.${sign("sha256", Buffer.from(body), privateKey).toString("base64url")}`;
      if (seconds > 0) valid.add(`Bearer ${token}`);
      return token;
    };
    const state = { refreshes: 0, refreshToken: "hunter2-0" };
    const handle = async (request, response) => {
      const reply = (code, body) =>
        response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(body));
      if (request.url.startsWith("/api")) return reply(valid.has(request.headers.authorization) ? 200 : 401, {});
      if (request.url !== "/token") return reply(200, { issuer: url, token_endpoint: `${url}/token` });
      const form = new URLSearchParams(await text(request));
      const loggedIn = loginInForm
        ? form.get("client_secret") === "s:&"
        : request.headers.authorization === `Basic ${btoa("kube:s%3A%26")}`;
      if (!loggedIn || form.get("refresh_token") !== state.refreshToken) return reply(400, { error: "invalid_grant" });
      state.refreshToken = `hunter2-${++state.refreshes}`;
      return reply(200, { access_token: "a", id_token: idToken(600), refresh_token: state.refreshToken });
    };
    const server = createServer(await cluster.authority.issue({ name: "idp" }), (...both) => void handle(...both));
    const url = `https://127.0.0.1:${await serve(server)}`;
    const config = {
      "client-id": "kube",
      "client-secret": "s:&",
      "id-token": idToken(-60),
      "refresh-token": state.refreshToken,
      "idp-issuer-url": url,
      "idp-certificate-authority-data": btoa(cluster.ca),
    };
    const values = valuesOf({ ...real(), server: url }, { "auth-provider": { name: "oidc", config } });
    return { state, values };
  }

  test.each([false, true])("is refreshed once, and saved for kubectl (login in the form: %s)", async (loginInForm) => {
    const { state, values } = await provider({ loginInForm });
    const file = await save(`# YAML\n${JSON.stringify({ ...values, preferences: { colors: true } })}`);
    await chmod(file, 0o640);
    await symlink(file, `${file}.link`);
    await Promise.all([file, `${file}.link`, `${file}.link`].map(kubeloom));
    await bothConnect(file);
    expect(state.refreshes).toBe(1);
    expect(await readFile(file, "utf8")).toMatch(/refresh-token: hunter2-1.*colors: true/s);
    expect([(await stat(file)).mode & 0o777, (await lstat(`${file}.link`)).isSymbolicLink()]).toEqual([0o640, true]);
  });

  test("is taken from the file if kubectl has refreshed it meanwhile", async () => {
    const { state, values } = await provider();
    const kubeconfig = await save(JSON.stringify(values));
    await using client = await connect({ kubeconfig });
    await kubectl(kubeconfig, "get", "--raw", "/api");
    expect([await client.text("/api"), state.refreshes]).toEqual(["{}", 1]);
  });

  test("is refreshed in a client-node KubeConfig too, and in the default file that it came from", async () => {
    const { state, values } = await provider();
    const kubeconfig = await save(JSON.stringify(values));
    vi.stubEnv("KUBECONFIG", kubeconfig);
    onTestFinished(() => void vi.unstubAllEnvs());
    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromDefault();
    await using first = new Client(kubeConfig);
    await using second = new Client(kubeConfig);
    expect(await Promise.all([first.text("/api"), second.text("/api")])).toEqual(["{}", "{}"]);
    expect(kubeConfig.getCurrentUser().authProvider.config["refresh-token"]).toBe("hunter2-1");
    await bothConnect(kubeconfig);
    expect(state.refreshes).toBe(1);
  });

  test("leaves the kubeconfig whole when the disk has no room, and passes a dead process's lock", async () => {
    const content = JSON.stringify((await provider()).values);
    const kubeconfig = await save(content);
    const { stdout: deadPid } = await run("sh", ["-c", "printf $$"]);
    await writeFile(`${kubeconfig}.kubeloom-lock`, `${hostname()} ${deadPid}`);
    const limited = ["-c", 'ulimit -f 1; trap "" XFSZ; exec "$@"', "sh", process.execPath];
    const { stdout, stderr } = await run("sh", [...limited, ...CONNECTING, kubeconfig], { timeout: 30_000 });
    expect([stdout, await readFile(kubeconfig, "utf8")]).toEqual(["{}\n", content]);
    expect(stderr).toContain("cannot save the new OIDC tokens");
  });

  test("that cannot be refreshed is an error that holds no token", async () => {
    const { state, values } = await provider();
    state.refreshToken = "revoked";
    const error = await kubeloom(await save(JSON.stringify(values))).catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: "CREDENTIALS_FAILED",
      message: expect.stringContaining("cannot be refreshed"),
    });
    expect(inspect(error)).not.toContain("hunter2");
  });
});
