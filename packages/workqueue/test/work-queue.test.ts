import * as fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { exponentialBackoff, longestOf, tokenBucket, WorkQueue } from "../src/index.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] }));
afterEach(() => void vi.useRealTimers());

const pass = (ms = 0) => vi.advanceTimersByTimeAsync(ms);
const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Runs a queue, and notes each start as "key@time". */
function started(queue, work = (_key, _job): unknown => undefined, options = {}) {
  const origin = performance.now();
  const log: string[] = [];
  void queue.run((key, job) => {
    log.push(`${key}@${performance.now() - origin}`);
    return work(key, job);
  }, options);
  return log;
}

test("a key waits once, and keys go in order", async () => {
  const queue = new WorkQueue();
  for (const key of "abacb") queue.add(key);
  expect(queue.size).toBe(3);
  const log = started(queue);
  await queue.idle();
  expect(log).toEqual(["a@0", "b@0", "c@0"]);
});

test("a key added while it is worked on runs once more, afterwards", async () => {
  const queue = new WorkQueue();
  const log = started(queue, () => wait(10), { concurrency: 4 });
  queue.add("a");
  await pass(5);
  queue.add("a");
  queue.add("a");
  await pass(100);
  expect(log).toEqual(["a@0", "a@10"]);
});

test("delays share one timer, and the earlier of two wins", async () => {
  const queue = new WorkQueue();
  const log = started(queue);
  for (const [key, delayMs] of [
    ["a", 50],
    ["b", 30],
    ["a", 20],
    ["b", 90],
    ["c", 2 ** 40],
  ] as const)
    queue.add(key, { delayMs });
  expect(vi.getTimerCount()).toBe(1);
  await pass(1000);
  expect(log).toEqual(["a@20", "b@30"]);
  await queue.stop();
  expect(vi.getTimerCount()).toBe(0);
});

test("a throw retries with doubling waits, and a success forgets them", async () => {
  const errors: unknown[] = [];
  const queue = new WorkQueue({ onError: (error, key) => errors.push([key, error.message]) });
  const log = started(queue, () => ([1, 2, 3, 5].includes(log.length) ? Promise.reject("no") : undefined));
  queue.add("a");
  await pass(100);
  expect(queue.failures("a")).toBe(0);
  queue.add("a");
  await pass(100);
  expect(log).toEqual(["a@0", "a@5", "a@15", "a@35", "a@100", "a@105"]);
  expect(errors).toEqual(Array.from({ length: 4 }, () => ["a", "no"]));
});

test("a limiter that throws loses neither the key nor the worker", async () => {
  const queue = new WorkQueue({ rateLimiter: () => null.boom });
  const log = started(queue, () => (log.length === 1 ? Promise.reject("no") : undefined));
  queue.add("a");
  await pass(100);
  expect(log).toEqual(["a@0", "a@5"]);
});

test("limiters give the waits that they state", async () => {
  expect([1, 2, 3, 5000].map((failures) => exponentialBackoff()(failures, "a"))).toEqual([5, 10, 20, 1_000_000]);
  const limiter = longestOf(exponentialBackoff(), tokenBucket({ perSecond: 10, burst: 2 }));
  expect([1, 1, 1, 1].map((failures) => limiter(failures, "a"))).toEqual([5, 5, 100, 200]);
  await pass(10_000);
  expect([1, 1, 1].map((failures) => limiter(failures, "a"))).toEqual([5, 5, 100]);
});

test("a higher priority goes first, and a promoted key joins the back of its new level", async () => {
  const queue = new WorkQueue();
  for (const [key, priority] of [
    ["a", -1],
    ["b", 0],
    ["c", 5],
    ["a", 5],
    ["c", 0],
  ] as const)
    queue.add(key, { priority });
  const log = started(queue);
  await queue.idle();
  expect(log).toEqual(["c@0", "a@0", "b@0"]);
});

test("a stream of urgent keys starves nothing", async () => {
  const queue = new WorkQueue();
  queue.add("low", { priority: -100 });
  queue.add("middle");
  queue.add("hot", { priority: 9 });
  const log = started(queue, (key) => key === "hot" && log.length < 50 && queue.add("hot", { priority: 9 }));
  await queue.idle();
  expect([log.indexOf("low@0"), log.indexOf("middle@0")]).toEqual([9, 19]);
});

test("debouncing waits for a pause, but not for ever", async () => {
  const queue = new WorkQueue({ debounceMs: 10, maxDebounceMs: 35 });
  const log = started(queue);
  for (let adds = 0; adds < 7; adds++) {
    queue.add("a");
    await pass(6);
  }
  queue.add("b", { delayMs: 0 });
  await pass(100);
  expect(log).toEqual(["a@35", "b@42", "a@46"]);
});

test("a held key waits, and takes no worker", async () => {
  const queue = new WorkQueue();
  const log = started(queue, (key) => {
    if (log.length > 1) return;
    queue.hold(key, wait(50));
    queue.add(key);
    queue.add("b");
  });
  queue.add("a");
  await pass(100);
  expect(log).toEqual(["a@0", "b@0", "a@50"]);
});

test("draining finishes what is ready, and takes nothing new", async () => {
  const queue = new WorkQueue();
  const done: string[] = [];
  const running = queue.run((key) => wait(10).then(() => done.push(key)));
  for (const key of "ab") queue.add(key);
  queue.add("later", { delayMs: 5 });
  const drained = queue.drain();
  queue.add("new");
  await pass(100);
  await Promise.all([drained, running]);
  expect(done).toEqual(["a", "b"]);
});

test("an aborted run waits for its work, and leaves unfinished keys for the next", async () => {
  const onError = vi.fn();
  const queue = new WorkQueue({ onError });
  const ending = new AbortController();
  const running = queue.run((_, { signal }) => wait(10).then(() => signal.throwIfAborted()), { signal: ending.signal });
  for (const key of "ab") queue.add(key);
  await pass(1);
  ending.abort();
  await pass(20);
  await running;
  const log = started(queue);
  await queue.idle();
  expect(log).toEqual(["b@0", "a@0"]);
  expect(onError).not.toHaveBeenCalled();
});

test("hooks hear of each step", async () => {
  const heard: unknown[] = [];
  const hooks = Object.fromEntries(
    ["onReady", "onLeave", "onStart", "onFinish"].map((name) => [
      name,
      (...values) => heard.push([name, ...values].join(" ")),
    ]),
  );
  const queue = new WorkQueue({ hooks });
  await pass(1);
  queue.add("a", { priority: 2 });
  await pass(7);
  started(queue, () => wait(3));
  await pass(10);
  expect(heard).toEqual(["onReady a 2", "onLeave a 2", "onStart a 7", "onFinish a 3"]);
});

test("a key that adds itself for ever leaves room for the event loop", async () => {
  vi.useRealTimers();
  const queue = new WorkQueue();
  queue.add("a");
  const running = queue.run(async (key) => queue.add(key));
  await wait(1);
  await queue.stop();
  await expect(running).resolves.toBeUndefined();
});

test("bad numbers are refused", async () => {
  expect(() => new WorkQueue().add("a", { delayMs: NaN })).toThrow(RangeError);
  await expect(new WorkQueue().run(() => {}, { concurrency: 0 })).rejects.toThrow(RangeError);
});

test("under any interleaving no key is held twice, none is lost, and none runs unasked or early", async () => {
  const add = fc.record({
    key: fc.constantFrom(..."abcdefgh".split("")),
    delayMs: fc.option(fc.nat(40), { nil: undefined }),
    priority: fc.integer({ min: -1, max: 1 }),
    pauseMs: fc.nat(6),
  });
  const job = fc.record({ ms: fc.nat(12), fails: fc.boolean() });
  await fc.assert(
    fc.asyncProperty(
      fc.array(add, { maxLength: 60, size: "max" }),
      fc.array(job),
      fc.integer({ min: 1, max: 4 }),
      async (adds, jobs, concurrency) => {
        const queue = new WorkQueue({ onError() {}, rateLimiter: () => 3 });
        const faults: string[] = [];
        const active = new Set();
        const owed = new Map<string, number>();
        const owe = (key, delayMs) => owed.set(key, Math.min(owed.get(key) ?? Infinity, performance.now() + delayMs));
        const running = queue.run(
          async (key) => {
            if (active.has(key) || active.size >= concurrency) faults.push(`${key} overlaps`);
            if (!(owed.get(key) <= performance.now())) faults.push(`${key} ran unasked or early`);
            owed.delete(key);
            active.add(key);
            const { ms, fails } = jobs.pop() ?? { ms: 1, fails: false };
            await wait(ms);
            active.delete(key);
            if (!fails) return;
            owe(key, 3);
            throw new Error("failed");
          },
          { concurrency },
        );
        for (const { key, pauseMs, ...options } of adds) {
          owe(key, options.delayMs ?? 0);
          queue.add(key, options);
          if (pauseMs > 2) await pass(pauseMs);
        }
        while (queue.size + queue.delayed + queue.running > 0) await pass(50);
        await Promise.all([queue.stop(), running]);
        expect([faults, [...owed]]).toEqual([[], []]);
      },
    ),
    { seed: 5, numRuns: 150 },
  );
});

test("with any priorities, the highest goes first and every tenth turn goes to the oldest", async () => {
  await fc.assert(
    fc.asyncProperty(fc.uniqueArray(fc.integer(), { maxLength: 60, size: "max" }), async (priorities) => {
      const queue = new WorkQueue();
      for (const priority of priorities) queue.add(priority, { priority });
      const order = [];
      void queue.run((key) => void order.push(key));
      await queue.drain();
      const waiting = [...priorities];
      const expected = priorities.map((_, turn) => {
        const next = turn % 10 === 9 ? 0 : waiting.indexOf(Math.max(...waiting));
        return waiting.splice(next, 1)[0];
      });
      expect(order).toEqual(expected);
    }),
    { seed: 20270104 },
  );
});
