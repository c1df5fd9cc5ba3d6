import { peakBytes, retainedBytes, stopwatch } from "../../measure.ts";
import type { SyncCost } from "../../pods/sync-cost.ts";

export const CONTENDERS = ["kubeloom", "kubeloom, no schemas", "client-node", "client-node, untyped"] as const;

export interface CrdSyncJob {
  readonly contender: (typeof CONTENDERS)[number];
  readonly kubeconfig: string;
}

/** Syncs, and returns the way to count what is cached. */
type Sync = () => Promise<() => number>;

async function kubeloom({ contender, kubeconfig }: CrdSyncJob): Promise<Sync> {
  const [{ connect }, { CrdController }] = await Promise.all([
    import("@kubeloom/client"),
    import("@kubeloom/crd-controller"),
  ]);
  const crds = new CrdController(await connect({ kubeconfig }), {
    schemas: contender === "kubeloom" ? "keep" : "drop",
  });
  return async () => {
    crds.subscribe(() => {});
    void crds.run();
    await crds.ready();
    return () => crds.size;
  };
}

/** Untyped, it lists through CustomObjectsApi, which builds no models. */
async function clientNode({ contender, kubeconfig }: CrdSyncJob): Promise<Sync> {
  const k8s = await import("@kubernetes/client-node");
  const config = new k8s.KubeConfig();
  config.loadFromFile(kubeconfig);
  const name = { group: "apiextensions.k8s.io", version: "v1", plural: "customresourcedefinitions" };
  const typed = config.makeApiClient(k8s.ApiextensionsV1Api);
  const untyped = config.makeApiClient(k8s.CustomObjectsApi);
  return async () => {
    const informer = k8s.makeInformer(config, `/apis/${Object.values(name).join("/")}`, () =>
      contender === "client-node" ? typed.listCustomResourceDefinition() : untyped.listClusterCustomObject(name),
    );
    informer.on("change", () => {});
    await informer.start();
    return () => informer.list().length;
  };
}

export async function measureCrdSync(job: CrdSyncJob): Promise<SyncCost> {
  const sync = await (job.contender.startsWith("kubeloom") ? kubeloom(job) : clientNode(job));
  const heapBefore = await retainedBytes();
  const elapsed = stopwatch();
  const size = await sync();
  const cost = { ...elapsed(), peakBytes: peakBytes() };
  return { ...cost, retainedBytes: (await retainedBytes()) - heapBefore, objects: size() };
}
