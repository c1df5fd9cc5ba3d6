import { hasCode, type Client, type KubeObject } from "@kubeloom/client";
import type { CrdController, ServedResource } from "@kubeloom/crd-controller";
import { listWatch, type Cache, type Selection, type Source } from "@kubeloom/informer";
import type { Filter } from "./filter.ts";

/** What both modes work on. */
export interface Target {
  readonly client: Client;
  readonly crds: CrdController;
  readonly filter: Filter;
  readonly selection: Selection;
}

/** A resource's objects through its best version. Only their metadata is fetched, which every version has alike. */
export function objectsOf({ client, selection }: Target, resource: ServedResource): Source<KubeObject> {
  return listWatch(client, resource, { ...selection, metadataOnly: true, managedFields: "drop" });
}

/** Failures that come in the normal course of a CRD's arrival or departure, or on a busy server. */
export function mayPass(error: Error): boolean {
  return hasCode(error, "UNKNOWN_KIND", "TOO_MANY_REQUESTS");
}

/** Waits for the first list. Rejects with the first failure that will not pass by itself, or when time is up. */
export async function firstSync(
  cache: Pick<Cache<KubeObject>, "ready" | "onStatus" | "status">,
  seconds: number,
): Promise<void> {
  const givingUp = new AbortController();
  const timer = setTimeout(
    () => givingUp.abort(cache.status.error ?? new Error(`The server gave no whole list within ${seconds} s.`)),
    seconds * 1000,
  );
  const unlisten = cache.onStatus(({ error }) => {
    if (error && !mayPass(error)) givingUp.abort(error);
  });
  try {
    await cache.ready({ signal: givingUp.signal });
  } catch (error) {
    givingUp.signal.throwIfAborted();
    throw error;
  } finally {
    clearTimeout(timer);
    unlisten();
  }
}
