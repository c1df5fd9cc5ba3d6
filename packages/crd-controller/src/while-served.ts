import type { Kind, KubeObject } from "@kubeloom/client";
import { backoffMs, describeKind, onAbort, sleep } from "@kubeloom/client/internal";
import type { ServedResource } from "./served-resource.ts";
import type { ServedResources } from "./served-resources.ts";
import { selectVersions } from "./versions.ts";

/** Work that has gone on this long before it fails starts its back-off anew. */
const HEALTHY_MS = 60_000;

/** `resource.apiVersion` is the version to use. The signal aborts when that is no longer so. */
export type ServedWork<T extends KubeObject> = (
  resource: ServedResource & Kind<T>,
  context: { readonly signal: AbortSignal },
) => unknown;

export interface WhileServedOptions {
  /** With a CRD's name: the versions that the work can handle. It gets the best one served. The default is any. */
  readonly versions?: readonly string[] | undefined;
  /** Ends the work for good. */
  readonly signal?: AbortSignal | undefined;
}

function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => onAbort(signal, resolve));
}

/** Runs `work` until the signal aborts and the work has ended. After a throw it starts it again, with back-off. */
async function keepRunning(
  work: (signal: AbortSignal) => unknown,
  signal: AbortSignal,
  failed: (error: unknown) => void,
): Promise<void> {
  for (let failures = 1; !signal.aborted; failures++) {
    const startedAt = performance.now();
    const attempt = new AbortController();
    const unlisten = onAbort(signal, () => attempt.abort());
    try {
      await work(attempt.signal);
      return await aborted(signal);
    } catch (error) {
      unlisten();
      attempt.abort();
      if (signal.aborted) return;
      failed(error);
    }
    if (performance.now() - startedAt > HEALTHY_MS) failures = 1;
    await sleep(backoffMs(failures), signal).catch(() => {});
  }
}

export async function whileServed<T extends KubeObject>(
  served: ServedResources,
  target: string | Kind<T>,
  work: ServedWork<T>,
  { versions, signal }: WhileServedOptions,
  report: (error: Error) => void,
): Promise<void> {
  const find = (): ServedResource | undefined => {
    const found = served.get(target);
    if (!found || typeof target !== "string") return found;
    const [version] = selectVersions(found, versions);
    return version ? served.get({ apiVersion: `${found.group}/${version}`, kind: found.kind }) : undefined;
  };

  let current: ServedResource | undefined;
  let term = new AbortController();
  let ended = false;
  const subscription = served.subscribe(
    () => {
      const next = find();
      const same = next?.uid === current?.uid && next?.apiVersion === current?.apiVersion;
      current = next;
      if (!same) term.abort();
    },
    { name: target, signal },
  );
  subscription.onClose(() => {
    ended = true;
    term.abort();
  });
  try {
    for (; !ended; term = new AbortController()) {
      const resource = current;
      if (!resource) await aborted(term.signal);
      else {
        await keepRunning(
          (signal) => work(resource, { signal }),
          term.signal,
          (cause) => report(new Error(`The work for ${describeKind(resource)} failed, and will restart.`, { cause })),
        );
      }
    }
  } finally {
    subscription.unsubscribe();
  }
}
