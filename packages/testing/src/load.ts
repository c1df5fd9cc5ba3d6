import type { TestCluster } from "./cluster.ts";
import type { SamplePod } from "./sample-pods.ts";

/** Runs `work` on each item, so many at a time. */
export async function inParallel<T>(
  items: Iterable<T>,
  work: (item: T) => Promise<unknown>,
  concurrency = 16,
): Promise<void> {
  const iterator = items[Symbol.iterator]();
  const worker = async (): Promise<void> => {
    for (let next = iterator.next(); !next.done; next = iterator.next()) await work(next.value);
  };
  await Promise.all(Array.from({ length: concurrency }, worker));
}

/** Stores pods as a cluster would: one manager creates each, and another writes its status. Creates the namespaces. */
export function loadPods(
  cluster: Pick<TestCluster, "request" | "createNamespace">,
  pods: Iterable<SamplePod>,
  { onProgress, signal }: { onProgress?: (loaded: number) => void; signal?: AbortSignal } = {},
): Promise<void> {
  const namespaces = new Map<string, Promise<unknown>>();
  let loaded = 0;
  return inParallel(pods, async ({ status, ...pod }) => {
    signal?.throwIfAborted();
    const { namespace, name } = pod.metadata;
    if (!namespaces.has(namespace)) {
      const created = cluster.createNamespace(namespace).catch((error: { status?: number }) => {
        if (error.status !== 409) throw error;
      });
      namespaces.set(namespace, created);
    }
    await namespaces.get(namespace);
    const path = `/api/v1/namespaces/${namespace}/pods`;
    await cluster.request("POST", `${path}?fieldManager=kube-controller-manager`, pod);
    await cluster.request("PATCH", `${path}/${name}/status?fieldManager=kubelet`, { status });
    loaded++;
    onProgress?.(loaded);
  });
}
