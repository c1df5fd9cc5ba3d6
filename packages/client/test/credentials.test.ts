import { readFile, rm, writeFile } from "node:fs/promises";
import { createServer as createHttpServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { connect as connectTcp, createServer as createTcpServer } from "node:net";
import { once } from "node:events";
import { join } from "node:path";
import { inspect } from "node:util";
import { KubeConfig } from "@kubernetes/client-node";
import {
  createCertificateAuthority,
  freePort,
  kubernetesBinary,
  listenOnLoopback,
  startCluster,
  startProcess,
  type TestCluster,
} from "@kubeloom/testing";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { Client, connect } from "../src/index.ts";
import { proxyFor } from "../src/transport/proxy.ts";

let cluster: TestCluster;
beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());
afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

async function file(content: string, name: string = crypto.randomUUID(), mode = 0o600) {
  await writeFile(join(cluster.directory, name), content, { mode });
  return name;
}

const kubeconfigOf = async (user, server = {}) =>
  join(
    cluster.directory,
    await file(
      JSON.stringify({
        "current-context": "a",
        contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
        clusters: [{ name: "a", cluster: { server: cluster.url, "certificate-authority": "ca.crt", ...server } }],
        users: [{ name: "a", user }],
      }),
    ),
  );

async function clientOf(user, server?) {
  const client = await connect({ kubeconfig: await kubeconfigOf(user, server) });
  onTestFinished(() => client.close());
  return client;
}

const userOf = async (client) =>
  (await client.request("/apis/authentication.k8s.io/v1/selfsubjectreviews", { method: "POST", body: {} })).status
    .userInfo;
const nameOf = async (client) => (await userOf(client)).username;

function aMinutePasses() {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 61_000 });
}

async function serve(server) {
  const port = await listenOnLoopback(server);
  onTestFinished(() => void server.close());
  return port;
}

/** A plugin that notes each run, and prints what is in its status file. */
async function plugin(status) {
  const [statusFile, log] = [
    join(cluster.directory, await file(JSON.stringify(status))),
    join(cluster.directory, await file("")),
  ];
  const script = `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$LOG"\nprintf '{"kind":"ExecCredential","status":%s}' "$(cat "$1")"\n`;
  const command = `./${await file(script, undefined, 0o700)}`;
  return {
    exec: {
      apiVersion: "client.authentication.k8s.io/v1",
      command,
      args: [statusFile],
      env: [{ name: "LOG", value: log }],
      interactiveMode: "Never",
    },
    answer: (next) => writeFile(statusFile, JSON.stringify(next)),
    runs: async () =>
      (await readFile(log, "utf8"))
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
  };
}

test.each(["", "\n", "\r\n"])("a token file that ends in %j is read again after a 401", async (ending) => {
  const tokenFile = await file(`expired${ending}`);
  const client = await clientOf({ tokenFile });
  await expect(nameOf(client)).rejects.toMatchObject({ code: "UNAUTHORIZED" });
  await file(cluster.token + ending, tokenFile);
  expect(await nameOf(client)).toBe("admin");
});

test("the token file of client-node's in-cluster configuration is read again too", async () => {
  const tokenFile = await file("expired\n");
  const kubeConfig = new KubeConfig();
  kubeConfig.loadFromClusterAndUser(
    { name: "a", server: cluster.url, caData: btoa(cluster.ca) },
    { name: "a", authProvider: { name: "tokenFile", config: { tokenFile: join(cluster.directory, tokenFile) } } },
  );
  await using client = new Client(kubeConfig);
  await expect(nameOf(client)).rejects.toMatchObject({ code: "UNAUTHORIZED" });
  await file(`${cluster.token}\n`, tokenFile);
  expect(await nameOf(client)).toBe("admin");
});

test("a plugin runs once for many requests, with KUBERNETES_EXEC_INFO, and again at expiry or a 401", async () => {
  const { exec, runs, answer } = await plugin({
    token: cluster.token,
    expirationTimestamp: new Date(Date.now() + 50_000),
  });
  const client = await clientOf({ exec: { ...exec, provideClusterInfo: true } });
  expect(await runs()).toEqual([]);
  expect(await Promise.all(Array.from({ length: 10 }, () => nameOf(client)))).toEqual(Array(10).fill("admin"));
  expect(await runs()).toEqual([
    {
      kind: "ExecCredential",
      apiVersion: exec.apiVersion,
      spec: { interactive: false, cluster: { server: cluster.url, "certificate-authority-data": btoa(cluster.ca) } },
    },
  ]);

  const proxy = await cluster.proxy();
  const behindProxy = await clientOf({ exec }, { server: proxy.url });
  const other = await cluster.createUser();
  await nameOf(behindProxy);
  await answer({ token: other.token });
  proxy.intercept(
    ({ headers }) => headers.authorization.endsWith(cluster.token),
    (exchange) => exchange.fail(401),
  );
  expect(await Promise.all(Array.from({ length: 10 }, () => nameOf(behindProxy)))).toEqual(Array(10).fill(other.name));
  expect(await runs()).toHaveLength(3);

  aMinutePasses();
  expect(await nameOf(client)).toBe(other.name);
});

test("a plugin may return a client certificate", async () => {
  const { cert, key } = await cluster.authority.issue({ name: "from-plugin" });
  const { exec } = await plugin({ clientCertificateData: cert, clientKeyData: key });
  expect(await nameOf(await clientOf({ exec }))).toBe("from-plugin");
});

test("a plugin that leaves a program behind on its stdout is not waited for", async () => {
  const left = join(cluster.directory, await file(""));
  const script = `(while [ -e "$1" ]; do sleep 0.1; done) & echo '{"status":{"token":"${cluster.token}"}}'`;
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "sh", args: ["-c", script, "sh", left] };
  onTestFinished(() => rm(left));
  expect(await nameOf(await clientOf({ exec }))).toBe("admin");
});

test("a plugin's failure is named, and its output is not quoted", async () => {
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "sh" };
  const failure = async (more) => nameOf(await clientOf({ exec: { ...exec, ...more } })).catch((error) => error);
  expect((await failure({ command: "no-such-plugin", installHint: "Get it\nhere." })).message).toContain(
    "not installed. Get it here.",
  );
  expect((await failure({ args: ["-c", "exit 3"] })).message).toContain("exit code 3");
  const garbled = await failure({ args: ["-c", "echo hunter2"] });
  expect(garbled.code).toBe("CREDENTIALS_FAILED");
  expect(inspect(garbled)).not.toContain("hunter2");
});

test("a plugin policy set on a client-node KubeConfig is obeyed", async () => {
  const { exec, runs } = await plugin({ token: cluster.token });
  const kubeConfig = new KubeConfig();
  kubeConfig.loadFromFile(await kubeconfigOf({ exec: { ...exec, command: join(cluster.directory, exec.command) } }));
  kubeConfig.setExecCredentialPluginPolicy({ credentialPluginPolicy: "DenyAll" });
  await using client = new Client(kubeConfig);
  await expect(nameOf(client)).rejects.toThrow(/polic/i);
  expect(await runs()).toEqual([]);
});

test("an auth-provider is run by client-node", async () => {
  const config = { "access-token": cluster.token, expiry: new Date(Date.now() + 3_600_000) };
  expect(await nameOf(await clientOf({ "auth-provider": { name: "gcp", config } }))).toBe("admin");
});

test("rotated certificate files are taken up", async () => {
  const issue = async (name) => {
    const { cert, key } = await cluster.authority.issue({ name });
    return { "client-certificate": await file(cert, "client.crt"), "client-key": await file(key, "client.key") };
  };
  const client = await clientOf(await issue("before"));
  expect(await nameOf(client)).toBe("before");
  await issue("after");
  aMinutePasses();
  expect(await nameOf(client)).toBe("after");
});

test("an unknown authority is refused, and a rotated CA file is taken up at once", async () => {
  const caFile = await file((await createCertificateAuthority()).cert);
  const client = await clientOf({ token: cluster.token }, { "certificate-authority": caFile });
  await expect(nameOf(client)).rejects.toMatchObject({
    code: "CONNECTION_FAILED",
    message: expect.stringContaining("certificate"),
  });
  await file(cluster.ca, caFile);
  expect(await nameOf(client)).toBe("admin");
});

test("impersonation carries the uid, groups and extras", async () => {
  const user = {
    token: cluster.token,
    as: "zoë",
    "as-uid": "7",
    "as-groups": ["a", "b,c"],
    "as-user-extra": { "example.com/x": ["1", "2"] },
  };
  const client = await clientOf(user);
  expect(await userOf(client)).toEqual({
    username: "zoë",
    uid: "7",
    groups: ["a", "b,c", "system:authenticated"],
    extra: { "example.com/x": ["1", "2"] },
  });
  expect(await nameOf(client.scoped({ impersonate: { user: "other" } }))).toBe("other");
});

test("tls-server-name and a path prefix are used", async () => {
  const certificate = await cluster.authority.issue({ name: "gateway", hosts: ["api.example.com"] });
  const port = await serve(
    createHttpsServer(certificate, (request, response) =>
      response.end(JSON.stringify([request.socket.servername, request.url])),
    ),
  );
  const server = `https://127.0.0.1:${port}/k8s/c-1/`;
  await expect((await clientOf({}, { server })).request("/version")).rejects.toThrow("does not match");
  const client = await clientOf({}, { server, "tls-server-name": "api.example.com" });
  expect(await client.scoped({ path: "/clusters/root:a" }).request("/version")).toEqual([
    "api.example.com",
    "/k8s/c-1/clusters/root:a/version",
  ]);
});

/** Joins a socket to the test's API server, whatever host was asked for. */
function toCluster(socket) {
  const upstream = connectTcp(Number(new URL(cluster.url).port), "127.0.0.1");
  socket
    .on("error", () => {})
    .pipe(upstream.on("error", () => {}))
    .pipe(socket);
}

test("an HTTP proxy is used from proxy-url and from HTTPS_PROXY", async () => {
  const asked = [];
  const proxy = createHttpServer().on("connect", (request, socket) => {
    asked.push(request.url);
    if (request.headers["proxy-authorization"] !== `Basic ${btoa("me:p@ss")}`)
      return socket.end("HTTP/1.1 407 No\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    toCluster(socket);
  });
  const address = `127.0.0.1:${await serve(proxy)}`;
  const user = { token: cluster.token };
  const client = await clientOf(user, { "proxy-url": `http://me:p%40ss@${address}` });
  expect([await nameOf(client), await client.protocol()]).toEqual(["admin", "h2"]);

  const refused = await nameOf(await clientOf(user, { "proxy-url": `http://me:hunter2@${address}` })).catch(
    (error) => error,
  );
  expect(refused.message).toContain("the proxy answered 407");
  expect(inspect(refused)).not.toContain("hunter2");

  vi.stubEnv("HTTPS_PROXY", `me:p%40ss@${address}`);
  vi.stubEnv("NO_PROXY", "other.test");
  expect(await nameOf(await clientOf(user, { server: "https://api.test", "tls-server-name": "localhost" }))).toBe(
    "admin",
  );
  expect(asked.at(-1)).toBe("api.test:443");
});

test("a SOCKS5 proxy is used", async () => {
  const handshake = async (socket) => {
    await once(socket, "data");
    socket.write(Buffer.from([5, 0]));
    await once(socket, "data");
    socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    toCluster(socket);
  };
  const port = await serve(createTcpServer((socket) => void handshake(socket)));
  const server = {
    server: "https://api.test",
    "tls-server-name": "localhost",
    "proxy-url": `socks5://127.0.0.1:${port}`,
  };
  expect(await nameOf(await clientOf({ token: cluster.token }, server))).toBe("admin");
});

test.each([
  ["https://api.example.com", "", true],
  ["https://api.example.com", "*", false],
  ["https://api.example.com", "a.test, Example.com", false],
  ["https://example.com", ".example.com", true],
  ["https://api.example.com", "*.example.com", false],
  ["https://badexample.com", "example.com", true],
  ["https://api.example.com:6443", "example.com:443", true],
  ["https://192.0.2.7", "192.0.2.0/24", false],
  ["https://192.0.2.7", "192.0.3.0/24,192.0.2.0/99", true],
  ["https://[2001:db8::1]", "2001:db8::/32", false],
  ["https://127.0.0.1:6443", "", false],
  ["http://api.example.com", "", false],
])("for %s with NO_PROXY=%j, HTTPS_PROXY applies: %s", (server, NO_PROXY, applies) => {
  expect(proxyFor(new URL(server), undefined, { HTTPS_PROXY: "proxy.test:3128", NO_PROXY })?.host).toBe(
    applies ? "proxy.test:3128" : undefined,
  );
});

test("kubectl proxy works, over plain HTTP", async () => {
  const port = await freePort();
  await using kubectl = startProcess(await kubernetesBinary("kubectl"), [
    "proxy",
    `--port=${port}`,
    `--kubeconfig=${cluster.kubeconfig}`,
  ]);
  await kubectl.until(() => kubectl.output().includes("Starting to serve"));
  const client = await clientOf({}, { server: `http://127.0.0.1:${port}` });
  expect(await nameOf(client)).toBe("admin");
  const watch = client.resource({ apiVersion: "v1", kind: "Namespace" }).watch({ resourceVersion: "0" });
  expect((await watch.next()).value.type).toBe("ADDED");
  await watch.return();
});
