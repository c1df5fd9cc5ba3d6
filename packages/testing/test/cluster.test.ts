import { existsSync } from "node:fs";
import { connect } from "node:net";
import { expect, test } from "vitest";
import { loadPods, samplePods, startCluster, startEtcd, startProcess } from "../src/index.ts";

const isOpen = (url) =>
  new Promise((resolve) => {
    const socket = connect(Number(new URL(url).port), "127.0.0.1", () => resolve(Boolean(socket.destroy())));
    socket.on("error", () => resolve(false));
  });

test("clusters on one etcd keep apart, and keep their data over a restart", async () => {
  await using etcd = await startEtcd();
  await using one = await startCluster({ etcd });
  await using two = await startCluster({ etcd });
  await loadPods(one, samplePods(5));
  await one.restart({ watchCache: false });
  const { items } = await one.request("GET", "/api/v1/pods");
  expect(items.map(({ status }) => status.phase)).toEqual(Array(5).fill("Running"));
  expect(items[0].metadata.managedFields.map(({ manager }) => manager)).toEqual(["kube-controller-manager", "kubelet"]);
  expect((await two.request("GET", "/api/v1/pods")).items).toEqual([]);
  await one.stop();
  expect([await isOpen(one.url), existsSync(one.directory), await isOpen(etcd.url)]).toEqual([false, false, true]);
});

test("an etcd can be compacted again when nothing was written since", async () => {
  await using etcd = await startEtcd();
  await etcd.compact();
  await expect(etcd.compact()).resolves.toBeUndefined();
});

test("a server that cannot start says why", async () => {
  await expect(startCluster({ flags: ["--no-such-flag"] })).rejects.toThrow(/kube-apiserver exited.*unknown flag/s);
});

test("nothing is left of a cluster whose process is killed", async () => {
  const program = `
    import { startCluster } from "${new URL("../src/index.ts", import.meta.url).href}";
    const { url, etcd, directory } = await startCluster();
    console.log("started", JSON.stringify([url, etcd.url, directory]));`;
  await using child = startProcess(process.execPath, ["--input-type=module", "-e", program]);
  await child.until(() => child.output().includes("started"));
  const [url, etcdUrl, directory] = JSON.parse(/started (.*)/.exec(child.output())[1]);
  const left = async () => [await isOpen(url), await isOpen(etcdUrl), existsSync(directory)];
  expect(await left()).toEqual([true, true, true]);
  await child.stop("SIGKILL");
  await expect.poll(left).toEqual([false, false, false]);
});
