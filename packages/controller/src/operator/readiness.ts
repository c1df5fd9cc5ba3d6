import { messageOf } from "@kubeloom/client";
import type { InformerPool, InformerStatus } from "@kubeloom/informer";
import type { ControllerStatus } from "../controller.ts";

/** One line for each cache that is unsynced, stopped, or has been stale for too long. */
export function unreadyCaches(
  controllers: readonly { readonly status: ControllerStatus }[],
  pools: readonly InformerPool[],
  staleAfterMs: number,
): string[] {
  const caches: { description: string; status: InformerStatus | undefined }[] = [
    ...controllers.flatMap((controller) => controller.status.sources),
    ...pools.flatMap((pool) => pool.informers),
  ];
  const lines = caches.flatMap(({ description, status }) => {
    if (!status || status.state === "live") return [];
    if (status.state === "stale" && Date.now() - status.since.getTime() < staleAfterMs) return [];
    return `${description} is ${status.state} since ${status.since.toISOString()}${status.error ? `: ${messageOf(status.error)}` : ""}`;
  });
  return [...new Set(lines)];
}
