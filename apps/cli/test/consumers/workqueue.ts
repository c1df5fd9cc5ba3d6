import assert from "node:assert/strict";
import { WorkQueue } from "@kubeloom/workqueue";

const queue = new WorkQueue<string>();
const done: string[] = [];
for (const key of ["a", "b", "a"]) queue.add(key);
await Promise.all([queue.run((key) => done.push(key)), queue.drain()]);
assert.deepEqual(done, ["a", "b"]);
console.log("workqueue works");
