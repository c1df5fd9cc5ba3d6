import type { ErrorHandler, Kind, KubeObject } from "@kubeloom/client";
import { describeKind, keepTrying, onAbort, reportError, stopOnAbort } from "@kubeloom/client/internal";
import type { ServedResource } from "./served-resource.ts";
import type { ServedResources } from "./served-resources.ts";
import { selectVersions } from "./versions.ts";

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
async function keepRunning<T extends KubeObject>(
  work: ServedWork<T>,
  resource: ServedResource,
  signal: AbortSignal,
  onError: ErrorHandler | undefined,
): Promise<void> {
  const runOnce = async (): Promise<void> => {
    const attempt = new AbortController();
    stopOnAbort(signal, attempt.signal, () => attempt.abort());
    try {
      await work(resource, { signal: attempt.signal });
      // Work that returns may have left something running on its signal, such as an informer.
      await aborted(signal);
    } finally {
      attempt.abort();
    }
  };
  const onFailure = (cause: Error): void => {
    const description = describeKind(resource);
    reportError(onError, new Error(`The work for ${description} failed, and will restart.`, { cause }), description);
  };
  await keepTrying(runOnce, { signal, onFailure });
}

export async function whileServed<T extends KubeObject>(
  served: ServedResources,
  target: string | Kind<T>,
  work: ServedWork<T>,
  { versions, signal }: WhileServedOptions,
  onError: ErrorHandler | undefined,
): Promise<void> {
  const find = (): ServedResource | undefined => {
    const found = served.get(target);
    if (!found || typeof target !== "string") return found;
    const [version] = selectVersions(found, versions);
    return version ? served.get({ apiVersion: `${found.group}/${version}`, kind: found.kind }) : undefined;
  };

  let current: ServedResource | undefined;
  /** Aborts when `current` is no longer the resource to work on. */
  let outdated = new AbortController();
  let ended = false;
  const subscription = served.subscribe(
    () => {
      const next = find();
      const same = next?.uid === current?.uid && next?.apiVersion === current?.apiVersion;
      current = next;
      if (!same) outdated.abort();
    },
    { name: target, signal },
  );
  subscription.onClose(() => {
    ended = true;
    outdated.abort();
  });
  try {
    while (!ended) {
      if (current) await keepRunning(work, current, outdated.signal, onError);
      else await aborted(outdated.signal);
      outdated = new AbortController();
    }
  } finally {
    subscription.unsubscribe();
  }
}
