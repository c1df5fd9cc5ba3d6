import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { InformerPool } from "../src/index.ts";
import { ConfigMap, useCluster } from "./support.ts";

const setUp = useCluster();
const Pod = { apiVersion: "v1", kind: "Pod" };
const Job = { apiVersion: "batch/v1", kind: "Job" };
const Node = { apiVersion: "v1", kind: "Node" };
const Event = { apiVersion: "v1", kind: "Event" };
const Deployment = { apiVersion: "apps/v1", kind: "Deployment" };
const containers = [{ name: "c", image: "x" }];
const jobSpec = { template: { spec: { restartPolicy: "Never", containers } } };
const namesOf = (objects) => objects.map(({ metadata }) => metadata.name).sort();
const soon = () => ({ signal: AbortSignal.timeout(15_000) });

test("a cache selects by a field as the server does", async () => {
  const { client, namespace } = await setUp();
  await using pool = new InformerPool(client, { namespace });
  const create = (type, name, rest) => client.resource(type).create({ metadata: { namespace, name }, ...rest });
  await create(Pod, "unset", { spec: { containers } });
  const securityContext = { runAsUser: 0 };
  await create(Pod, "set", {
    spec: { containers, hostNetwork: true, nodeName: "n", automountServiceAccountToken: false, securityContext },
  });
  await create(Node, "open", {});
  await create(Node, "cordoned", { spec: { unschedulable: true } });
  await create(Job, "new", { spec: jobSpec });
  await create(Job, "done", { spec: jobSpec });
  await client.resource(Job).patch(`${namespace}/done`, { status: { succeeded: 1 } }, { subresource: "status" });
  await create(Event, "old-style", { involvedObject: { namespace }, source: { component: "a" } });
  await create(Event, "new-style", { involvedObject: { namespace }, reportingComponent: "a" });

  for (const [type, field, values] of [
    [Pod, "spec.hostNetwork", ["true", "false", ""]],
    [Pod, "spec.nodeName", ["n", "", "0"]],
    [Pod, "spec.host", ["n", ""]],
    [Node, "spec.unschedulable", ["true", "false", ""]],
    [Job, "status.successful", ["0", "1", ""]],
    [Event, "source", ["a", ""]],
  ] as const) {
    for (const fieldSelector of values.flatMap((value) => [`${field}=${value}`, `${field}!=${value}`])) {
      const query = { fieldSelector, namespace: type === Node ? undefined : namespace };
      const { items } = await client.resource(type).list(query);
      expect(namesOf(await pool.list(type, query)), fieldSelector).toEqual(namesOf(items));
    }
  }
  for (const fieldSelector of ["spec.automountServiceAccountToken=false", "spec.securityContext.runAsUser=0"])
    expect(namesOf(await pool.list(Pod, { fieldSelector }))).toEqual(["set"]);
});

test("a write is waited for where a field selector shows it, and not where that hides it", async () => {
  const { client, proxy, namespace } = await setUp();
  await using pool = new InformerPool(client, { namespace });
  const jobs = client.resource(Job);
  const [unfinished, finished] = [0, 1].map((n) => pool.lease(Job, { fieldSelector: { "status.successful": n } }));
  await Promise.all([unfinished.ready(), finished.ready()]);
  proxy.watchDelayMs = 150;
  const shown = async () => {
    await Promise.all([unfinished.current(soon()), finished.current(soon())]);
    return [unfinished, finished].map((lease) => lease.list().map(({ metadata }) => metadata.labels.step));
  };
  const job = await jobs.create({ metadata: { namespace, name: "a", labels: { step: "1" } }, spec: jobSpec });
  expect(await shown()).toEqual([["1"], []]);
  await jobs.patch(job, { status: { succeeded: 1 } }, { subresource: "status" });
  expect(await shown()).toEqual([[], ["1"]]);
  await jobs.patch(job, { metadata: { labels: { step: "2" } } });
  expect(await shown()).toEqual([[], ["2"]]);
});

test("a write through a subresource counts as a write to its object", async () => {
  const { client, proxy, namespace } = await setUp();
  await using pool = new InformerPool(client, { namespace });
  const [pods, deployments] = [client.resource(Pod), client.resource(Deployment)];
  const metadata = { namespace, name: "a" };
  const labels = { app: "a" };
  const template = { metadata: { labels }, spec: { containers } };
  await deployments.create({
    metadata: { ...metadata, labels },
    spec: { selector: { matchLabels: labels }, template },
  });
  await pods.create({ metadata, spec: { containers } });
  const leases = [
    pool.lease(Deployment, { labelSelector: "app=a" }),
    pool.lease(Deployment, { labelSelector: "app=other" }),
    pool.lease(Pod, { fieldSelector: "spec.nodeName=n1" }),
    pool.lease(Pod, { fieldSelector: "spec.nodeName=" }),
  ];
  const [selected, other, bound, unbound] = leases;
  const current = () => Promise.all([...leases.map((lease) => lease.current(soon())), pool.list(Pod, soon())]);
  await current();
  proxy.watchDelayMs = 150;

  await deployments.patch(metadata, { spec: { replicas: 7 } }, { subresource: "scale" });
  await current();
  expect([selected.list()[0].spec.replicas, other.size]).toEqual([7, 0]);
  await pods.create(
    { apiVersion: "v1", kind: "Binding", metadata, target: { name: "n1" } },
    { subresource: "binding" },
  );
  await current();
  expect([bound.size, unbound.size]).toEqual([1, 0]);
  await pods.create({ apiVersion: "policy/v1", kind: "Eviction", metadata }, { subresource: "eviction" });
  expect((await pool.get(Pod, `${namespace}/a`, soon())).metadata.deletionTimestamp).toBeDefined();
});

test("a read of one object does not wait for writes to another", async () => {
  const { client, proxy, namespace, create } = await setUp();
  await create("other");
  await using pool = new InformerPool(client, { namespace });
  await pool.list(ConfigMap);
  proxy.watchDelayMs = 50_000;
  await client.resource(ConfigMap).create({ metadata: { namespace, name: "written" } });
  expect(await pool.get(ConfigMap, `${namespace}/other`, soon())).toBeDefined();
  expect(pool.writesShown()).toBeDefined();
});

test("a live cache that does not show a write within a minute takes a new snapshot, and never answers without it", async () => {
  const { client, proxy, namespace, create } = await setUp();
  await create("a");
  await using pool = new InformerPool(client, { namespace });
  await pool.get(ConfigMap, `${namespace}/a`);
  proxy.watchDelayMs = 3_600_000;
  await client.resource(ConfigMap).patch(`${namespace}/a`, { data: { value: "2" } });
  const read = pool.get(ConfigMap, `${namespace}/a`, soon());
  // The event is in the proxy by now, and stays there.
  await sleep(300);
  proxy.watchDelayMs = 0;
  const now = performance.now.bind(performance);
  using _ = vi.spyOn(performance, "now").mockImplementation(() => now() + 61_000);
  expect(await read).toMatchObject({ data: { value: "2" } });
});
