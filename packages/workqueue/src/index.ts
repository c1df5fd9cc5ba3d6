export type { AddOptions, Handler, Job, QueueHooks, RunOptions, WorkQueueOptions } from "./options.ts";
export { exponentialBackoff, longestOf, tokenBucket, type RateLimiter } from "./rate-limiters.ts";
export { WorkQueue } from "./work-queue.ts";
