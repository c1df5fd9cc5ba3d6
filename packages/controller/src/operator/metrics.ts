import type { Client } from "@kubeloom/client";
import type { InformerPool, PooledInformer } from "@kubeloom/informer";
import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "@prometheus-io/client";
import type { ControllerStatus } from "../controller.ts";
import type { ControllerObserver } from "../reconcile.ts";

export interface Observable {
  readonly name: string;
  readonly status: ControllerStatus;
  observe(observer: ControllerObserver): void;
}

type Labels = Record<string, string>;
type Samples = () => Iterable<readonly [Labels, number]>;

const QUEUE = ["name", "controller"];
const QUEUE_BUCKETS = exponentialBuckets(1e-8, 10, 12);
const RECONCILE_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];

/** JavaScript's counterpart of a panic: a fault in the code, rather than an error that it meant to raise. */
function isPanic(error: unknown): boolean {
  return [TypeError, ReferenceError, RangeError].some((type) => error instanceof type) || !(error instanceof Error);
}

/** Prometheus metrics under controller-runtime's names, and those of the informers. */
export class Metrics {
  readonly registry = new Registry();

  #counter(name: string, help: string, labelNames: string[]): Counter<string> {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  #histogram(name: string, help: string, labelNames: string[], buckets: number[]): Histogram<string> {
    return new Histogram({ name, help, labelNames, buckets, registers: [this.registry] });
  }

  /** A gauge that is read at each scrape. */
  #gauge(name: string, help: string, labelNames: string[], samples: Samples): void {
    const gauge = new Gauge({
      name,
      help,
      labelNames,
      registers: [],
      collect() {
        this.reset();
        for (const [labels, value] of samples()) this.set(labels, value);
      },
    });
    this.registry.registerMetric(gauge);
  }

  watchControllers(controllers: readonly Observable[]): void {
    const one = ["controller"];
    const total = this.#counter("controller_runtime_reconcile_total", "Reconciles, by result.", [...one, "result"]);
    const errors = this.#counter("controller_runtime_reconcile_errors_total", "Reconciles that threw.", one);
    const terminal = this.#counter(
      "controller_runtime_terminal_reconcile_errors_total",
      "Reconciles that gave up.",
      one,
    );
    const panics = this.#counter(
      "controller_runtime_reconcile_panics_total",
      "Reconciles that threw a TypeError or the like.",
      one,
    );
    const timeouts = this.#counter(
      "controller_runtime_reconcile_timeouts_total",
      "Reconciles that ran out of time.",
      one,
    );
    const time = this.#histogram(
      "controller_runtime_reconcile_time_seconds",
      "Time for each reconcile.",
      one,
      RECONCILE_BUCKETS,
    );
    const adds = this.#counter("workqueue_adds_total", "Keys that began to wait for a worker.", QUEUE);
    const retries = this.#counter("workqueue_retries_total", "Retries with back-off.", QUEUE);
    const waited = this.#histogram(
      "workqueue_queue_duration_seconds",
      "Time that a key waits for a worker.",
      QUEUE,
      QUEUE_BUCKETS,
    );
    const worked = this.#histogram(
      "workqueue_work_duration_seconds",
      "Time that the work on a key takes.",
      QUEUE,
      QUEUE_BUCKETS,
    );

    const views = controllers.map((controller) => {
      const own = { controller: controller.name };
      const queue = { name: controller.name, ...own };
      const started = new Map<string, number>();
      for (const result of ["success", "error", "requeue", "requeue_after"]) total.inc({ ...own, result }, 0);
      for (const counter of [errors, terminal, panics, timeouts]) counter.inc(own, 0);
      retries.inc(queue, 0);
      adds.inc(
        queue,
        [...controller.status.depth.values()].reduce((sum, each) => sum + each, 0),
      );
      controller.observe({
        onAdd: () => adds.inc(queue),
        onRetry: () => retries.inc(queue),
        onStart(key, waitedMs) {
          started.set(key, performance.now());
          waited.observe(queue, waitedMs / 1000);
        },
        onFinish(key, tookMs) {
          started.delete(key);
          worked.observe(queue, tookMs / 1000);
          time.observe(own, tookMs / 1000);
        },
        onOutcome(outcome, error) {
          const failed = outcome === "error" || outcome === "terminal_error" || outcome === "timeout";
          total.inc({ ...own, result: failed ? "error" : outcome });
          if (failed) errors.inc(own);
          if (outcome === "terminal_error") terminal.inc(own);
          if (outcome === "timeout") timeouts.inc(own);
          if (outcome === "error" && isPanic(error)) panics.inc(own);
        },
      });
      const ages = (): number[] => [...started.values()].map((at) => (performance.now() - at) / 1000);
      return { controller, own, queue, ages };
    });

    this.#gauge("controller_runtime_max_concurrent_reconciles", "Workers.", one, () =>
      views.map(({ own, controller }) => [own, controller.status.concurrency]),
    );
    this.#gauge("controller_runtime_active_workers", "Workers that are busy.", one, () =>
      views.map(({ own, controller }) => [own, controller.status.running]),
    );
    this.#gauge("workqueue_depth", "Keys that wait for a worker.", [...QUEUE, "priority"], () =>
      views.flatMap(({ queue, controller }) =>
        [...new Map([[0, 0], ...controller.status.depth])].map(
          ([priority, depth]) => [{ ...queue, priority: String(priority) }, depth] as const,
        ),
      ),
    );
    this.#gauge("workqueue_unfinished_work_seconds", "Time spent on the work in progress.", QUEUE, () =>
      views.map(({ queue, ages }) => [queue, ages().reduce((sum, age) => sum + age, 0)]),
    );
    this.#gauge("workqueue_longest_running_processor_seconds", "Age of the oldest work in progress.", QUEUE, () =>
      views.map(({ queue, ages }) => [queue, Math.max(0, ...ages())]),
    );
  }

  watchPools(pools: readonly InformerPool[]): void {
    const gauge = (name: string, help: string, read: (informer: PooledInformer) => number): void =>
      this.#gauge(name, help, ["host", "informer"], () =>
        pools.flatMap(({ client, informers }) =>
          informers.map((each) => [{ host: client.url, informer: each.description }, read(each)] as const),
        ),
      );
    gauge("kubeloom_informer_objects", "Objects in the cache.", ({ size }) => size);
    gauge("kubeloom_informer_synced", "1 once the first snapshot is in.", ({ synced }) => Number(synced));
    gauge("kubeloom_informer_stale_seconds", "Time that the cache has not been live: 0 while it is.", ({ status }) =>
      status.state === "live" ? 0 : (Date.now() - status.since.getTime()) / 1000,
    );
  }

  watchClients(clients: readonly Client[]): void {
    // Clients that are scoped from one another share their counts.
    const tallies = new Set(clients.map((client) => client.requestCounts));
    const requests = new Counter({
      name: "rest_client_requests_total",
      help: "Requests to API servers.",
      labelNames: ["code", "host", "method"],
      registers: [],
      collect() {
        this.reset();
        for (const tally of tallies) for (const { count, ...labels } of tally.values()) this.inc(labels, count);
      },
    });
    this.registry.registerMetric(requests);
  }

  /** Returns what to call at each slow renewal. */
  watchLeadership(name: string, leading: () => boolean): () => void {
    this.#gauge("leader_election_master_status", "1 while this process leads.", ["name"], () => [
      [{ name }, Number(leading())],
    ]);
    const slow = this.#counter("leader_election_slowpath_total", "Renewals that needed a read first.", ["name"]);
    slow.inc({ name }, 0);
    return () => slow.inc({ name });
  }
}
