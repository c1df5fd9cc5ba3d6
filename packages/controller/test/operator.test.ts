import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "@kubeloom/client";
import { freePort, kubernetesBinary, startProcess } from "@kubeloom/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { LeadershipLostError, runAsLeader, runOperator } from "../src/index.ts";
import { Secret, useCluster } from "./support.ts";

const setUp = useCluster();
const Lease = { apiVersion: "coordination.k8s.io/v1", kind: "Lease" };
const QUICK = { leaseDurationMs: 3000, renewDeadlineMs: 2000, retryPeriodMs: 200 };

/** Contends for a lease until stopped, and notes when its work starts and ends. */
function candidate(client, options, log: string[], windDown = async () => {}) {
  const stopping = new AbortController();
  const logger = { debug() {}, info() {}, error() {} };
  const done = runAsLeader(
    client,
    { name: "lock", logger, signal: stopping.signal, ...options },
    async ({ signal }) => {
      log.push(`${options.identity} starts`);
      await once(signal, "abort");
      await windDown();
      log.push(`${options.identity} ends`);
    },
  ).catch((error) => error);
  const stop = () => {
    stopping.abort();
    return done;
  };
  onTestFinished(stop);
  return { done, stop };
}

describe("leader election", () => {
  test.each([
    ["watch the lease", ["get", "create", "update", "list", "watch"]],
    ["only poll it", ["get", "create", "update"]],
  ])("after a clean stop, a candidate that may %s leads without waiting for its next turn", async (_, verbs) => {
    const { cluster, client, namespace } = await setUp();
    const user = await cluster.createUser([{ apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs }], {
      namespace,
    });
    await using other = await connect({ kubeconfig: user.kubeconfig });
    // Both the lease and the retry period outlast the poll below.
    const slow = { namespace, leaseDurationMs: 90_000, renewDeadlineMs: 60_000, retryPeriodMs: 40_000 };
    const log: string[] = [];
    const first = candidate(client, { ...slow, identity: "a" }, log, () => sleep(300));
    await expect.poll(() => log).toEqual(["a starts"]);
    const second = candidate(other, { ...slow, identity: "b" }, log);
    await sleep(300);
    expect(await first.stop()).toBeUndefined();
    await expect.poll(() => log).toEqual(["a starts", "a ends", "b starts"]);
    expect((await client.resource(Lease).get(`${namespace}/lock`)).spec).toMatchObject({
      holderIdentity: "b",
      leaseTransitions: 1,
    });
    await second.stop();
  });

  test("a leader that is cut off stops before another starts", async () => {
    const { cluster, client, proxy, namespace } = await setUp();
    await using direct = await connect({ kubeconfig: cluster.kubeconfig });
    const log: string[] = [];
    const first = candidate(client, { ...QUICK, namespace, identity: "a" }, log);
    await expect.poll(() => log).toEqual(["a starts"]);
    const second = candidate(direct, { ...QUICK, namespace, identity: "b" }, log);
    proxy.silence();
    await expect.poll(() => log).toEqual(["a starts", "a ends", "b starts"]);
    expect(await first.done).toBeInstanceOf(LeadershipLostError);
    await second.stop();
  });

  test("a leader that was paused starts no more work, even before its timers run", async () => {
    const { client, namespace, controllerOf, logger } = await setUp();
    const seen = [];
    const controller = controllerOf({
      reconcile(key) {
        seen.push(key);
        controller.trigger("after the pause");
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, QUICK.renewDeadlineMs + 50);
      },
    });
    controller.trigger("before the pause");
    const running = runOperator({
      controllers: [controller],
      logger,
      leaderElection: { ...QUICK, client, namespace, name: "lock" },
    });
    await expect(running).rejects.toBeInstanceOf(LeadershipLostError);
    expect(seen).toEqual(["before the pause"]);
  });

  test("work that throws releases the lease, and bad timings are refused", async () => {
    const { client, namespace } = await setUp();
    const options = { namespace, name: "lock" };
    await expect(runAsLeader(client, options, () => Promise.reject(new Error("broken")))).rejects.toThrow("broken");
    expect(await runAsLeader(client, options, () => "done")).toBe("done");
    await expect(runAsLeader(client, { ...options, leaseDurationMs: 5000 }, () => {})).rejects.toThrow(
      "leaseDurationMs > renewDeadlineMs",
    );
  });

  test("a candidate whose signal has aborted already does nothing", async () => {
    const { client, proxy, namespace } = await setUp();
    const options = { namespace, name: "lock", signal: AbortSignal.abort() };
    expect([await runAsLeader(client, options, () => "ran"), proxy.requests]).toEqual([undefined, []]);
  });

  test("when one controller fails, the lease is kept until the others have ended", async () => {
    const { client, pool, namespace, controllerOf, logger } = await setUp();
    const absent = pool.lease({ apiVersion: "example.com/v1", kind: "Absent" });
    const holder = async () => (await client.resource(Lease).get(`${namespace}/lock`)).spec.holderIdentity;
    const holders = [];
    const failing = controllerOf({ name: "failing", for: absent, reconcile() {} });
    const working = controllerOf({
      async reconcile(_, { signal }) {
        absent.release();
        await once(signal, "abort");
        await sleep(300);
        holders.push(await holder());
      },
    });
    working.trigger("a");
    const leaderElection = { namespace, name: "lock", identity: "a" };
    await expect(runOperator({ controllers: [failing, working], logger, leaderElection })).rejects.toThrow();
    await expect.poll(() => holders.length).toBe(1);
    expect([...holders, await holder()]).toEqual(["a", ""]);
  });

  test("it takes turns with kube-controller-manager on one Lease", async () => {
    const { cluster, client, namespace } = await setUp();
    const holder = async () => (await client.resource(Lease).get(`${namespace}/lock`)).spec.holderIdentity;
    const log: string[] = [];
    const first = candidate(client, { ...QUICK, namespace, identity: "a" }, log);
    await expect.poll(() => log).toEqual(["a starts"]);
    await using manager = startProcess(await kubernetesBinary("kube-controller-manager"), [
      `--kubeconfig=${cluster.kubeconfig}`,
      "--secure-port=0",
      "--controllers=ttl",
      `--leader-elect-resource-namespace=${namespace}`,
      "--leader-elect-resource-name=lock",
      "--leader-elect-lease-duration=3s",
      "--leader-elect-renew-deadline=2s",
      "--leader-elect-retry-period=200ms",
    ]);
    await manager.until(() => /attempting to acquire/i.test(manager.output()));
    await sleep(QUICK.leaseDurationMs + 500);
    expect(await holder()).toBe("a");
    await first.stop();
    await manager.until(() => /successfully acquired/i.test(manager.output()));

    candidate(client, { ...QUICK, namespace, identity: "b" }, log);
    await sleep(QUICK.leaseDurationMs + 500);
    expect(log).toEqual(["a starts", "a ends"]);
    await manager.stop();
    await expect.poll(holder).toBe("b");
  });
});

describe("an operator", () => {
  async function serving(options) {
    const stopping = new AbortController();
    const listening = Promise.withResolvers();
    const done = runOperator({
      port: 0,
      host: "127.0.0.1",
      signal: stopping.signal,
      onListening: listening.resolve,
      ...options,
    });
    const { port } = await listening.promise;
    const get = async (path) => {
      const response = await fetch(`http://127.0.0.1:${port}${path}`);
      return `${response.status} ${await response.text()}`;
    };
    return {
      get,
      stop: () => {
        stopping.abort();
        return done;
      },
    };
  }

  test("is not ready while a cache is unsynced or long stale, and names it", async () => {
    const { proxy, controllerOf } = await setUp();
    proxy.intercept(
      ({ path }) => path.endsWith("/secrets"),
      (exchange) => exchange.fail(403),
    );
    const { get, stop } = await serving({
      controllers: [controllerOf({ owns: [Secret], reconcile() {} })],
      staleAfterMs: 100,
    });
    await expect.poll(() => get("/readyz")).toMatch(/^503 v1 Secret .* is syncing since .*Cannot list secrets.*\n$/);
    expect(await get("/healthz")).toBe("200 ok\n");
    proxy.heal();
    await expect.poll(() => get("/readyz")).toBe("200 ok\n");
    proxy.refuse();
    await expect.poll(() => get("/readyz")).toMatch(/^503 .*Website .* is stale since/s);
    expect(await get("/metrics")).toMatch(/kubeloom_informer_stale_seconds{.*Website.*} (0\.0*)?[1-9]/);
    await stop();
    await expect(get("/healthz")).rejects.toThrow("fetch failed");
  });

  test("is ready without an optional source, and without a kind that a reconciler only asked for", async () => {
    const { pool, createSite, controllerOf } = await setUp();
    await createSite("a");
    const absent = (kind) => ({ apiVersion: "absent.example.com/v1", kind });
    const caught = [];
    const controller = controllerOf({
      reconcile: (key) => pool.get(absent("Asked"), key).catch(({ code }) => void caught.push(code)),
    });
    controller.owns(absent("Optional"), { optional: true });
    const { get, stop } = await serving({ controllers: [controller], staleAfterMs: 0 });
    await expect.poll(() => caught).toEqual(["UNKNOWN_KIND"]);
    expect(await get("/readyz")).toBe("200 ok\n");
    await stop();
  });

  test("is not ready while it may not read and update its Lease, and is as a standby", async () => {
    const { cluster, client, namespace, logger, controllerOf } = await setUp();
    const log = [];
    candidate(client, { namespace, identity: "other" }, log);
    await expect.poll(() => log).toEqual(["other starts"]);
    const user = await cluster.createUser();
    await using leaseClient = await connect({ kubeconfig: user.kubeconfig });
    const { get, stop } = await serving({
      controllers: [controllerOf({ reconcile() {} })],
      leaderElection: { namespace, name: "lock", client: leaseClient },
      logger,
    });
    await expect.poll(() => get("/readyz")).toMatch(/^503 The election .*Cannot get leases "lock".*HTTP 403/);
    await user.grant([{ apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["get"] }], { namespace });
    await expect.poll(() => get("/readyz")).toMatch(/^503 The election .*Cannot update leases "lock".*HTTP 403/);
    await user.grant([{ apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["update"] }], { namespace });
    await expect.poll(() => get("/readyz")).toBe("200 ok\n");
    await stop();
  });

  test("has metrics under controller-runtime's names", async () => {
    const { namespace, createSite, controllerOf } = await setUp();
    await createSite("a");
    const controller = controllerOf({ reconcile: (_, { failures }) => (failures === 0 ? null.boom : undefined) });
    const { get, stop } = await serving({ controllers: [controller], leaderElection: { namespace, name: "lock" } });
    await expect
      .poll(() => get("/metrics"))
      .toContain('controller_runtime_reconcile_total{controller="website",result="success"} 1');
    const queue = '{name="website",controller="website"';
    const metrics = await get("/metrics");
    for (const line of [
      'controller_runtime_reconcile_total{controller="website",result="error"} 1',
      'controller_runtime_reconcile_errors_total{controller="website"} 1',
      'controller_runtime_reconcile_panics_total{controller="website"} 1',
      'controller_runtime_reconcile_time_seconds_count{controller="website"} 2',
      'controller_runtime_max_concurrent_reconciles{controller="website"} 1',
      'controller_runtime_active_workers{controller="website"} 0',
      `workqueue_adds_total${queue}} 2`,
      `workqueue_retries_total${queue}} 1`,
      `workqueue_depth${queue},priority="0"} 0`,
      `workqueue_queue_duration_seconds_count${queue}} 2`,
      `workqueue_unfinished_work_seconds${queue}} 0`,
      'leader_election_master_status{name="lock"} 1',
    ]) {
      expect(metrics).toContain(line);
    }
    expect(metrics).toMatch(/rest_client_requests_total{host="127.0.0.1:\d+",method="POST",code="201"} 2/);
    expect(metrics).toMatch(/kubeloom_informer_objects{.*Website.*} 1/);
    await stop();
  });

  test("at shutdown lets work in progress finish, starts no more, and aborts what outlasts the grace period", async () => {
    const { controllerOf } = await setUp();
    const log = [];
    const controller = controllerOf({
      concurrency: 2,
      async reconcile(key, { signal }) {
        log.push(`${key} starts`);
        await (key === "quick" ? finish.promise : once(signal, "abort"));
        log.push(`${key} ends, aborted: ${signal.aborted}`);
      },
    });
    const finish = Promise.withResolvers();
    for (const key of ["quick", "endless", "waiting"]) controller.trigger(key);
    const { stop } = await serving({ controllers: [controller], gracePeriodMs: 200 });
    await expect.poll(() => log).toHaveLength(2);
    const stopped = stop();
    finish.resolve();
    await stopped;
    expect(log).toEqual([
      "quick starts",
      "endless starts",
      "quick ends, aborted: false",
      "endless ends, aborted: true",
    ]);
  });

  test("refuses two controllers of one name", async () => {
    const { controllerOf } = await setUp();
    const controllers = [controllerOf({ reconcile() {} }), controllerOf({ reconcile() {} })];
    await expect(runOperator({ controllers })).rejects.toThrow("Give each its own `name`");
  });

  test("as a process, releases its lease at SIGTERM and exits 0", async () => {
    const { cluster, client } = await setUp();
    const env = { ...process.env, KUBECONFIG: cluster.kubeconfig, HOST: "127.0.0.1", PORT: String(await freePort()) };
    await using operator = startProcess(process.execPath, ["--conditions=@kubeloom/source", "website/main.ts"], {
      cwd: import.meta.dirname,
      env,
    });
    const holder = async () => (await client.resource(Lease).find("default/website-operator"))?.spec.holderIdentity;
    await operator.until(
      async () => Boolean(await holder()) && (await fetch(`http://127.0.0.1:${env.PORT}/readyz`)).ok,
    );
    expect([await operator.stop("SIGTERM"), await holder()]).toEqual([0, ""]);
  });
});
