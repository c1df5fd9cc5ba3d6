import type { ResolvedName } from "@kubeloom/client";

export const PODS: ResolvedName = { apiVersion: "v1", kind: "Pod", resource: "pods", namespaced: true };

export type ContenderName = "kubeloom" | "kubeloom, JSON" | "client-node";

/** What is left out of each object: nothing, managedFields, or all but `SELECTED`. */
export const TRIMS = ["none", "drop", "select"] as const;
export type Trim = (typeof TRIMS)[number];

const SELECTED = ["metadata.labels", "metadata.ownerReferences", "spec.nodeName", "status.phase", "status.podIP"];

/** An informer as its library's documentation sets it up, with one handler that counts events. */
export interface Running {
  readonly synced: Promise<void>;
  size(): number;
  stop(): Promise<void>;
}

export type Start = (type: ResolvedName, onEvent: (change: string) => void, namespace?: string) => Running;

async function kubeloom(kubeconfig: string, trim: Trim, protobuf: boolean): Promise<Start> {
  const [{ connect }, { createInformer }] = await Promise.all([
    import("@kubeloom/client"),
    import("@kubeloom/informer"),
  ]);
  const client = await connect({ kubeconfig });
  return (type, onEvent, namespace) => {
    const options = { namespace, protobuf, managedFields: trim === "drop" ? "drop" : "keep" } as const;
    const informer =
      trim === "select"
        ? createInformer(client, type, { ...options, select: SELECTED })
        : createInformer(client, type, options);
    informer.subscribe((event) => onEvent(event.type));
    return { synced: informer.ready(), size: () => informer.size, stop: () => informer.stop() };
  };
}

async function clientNode(kubeconfig: string): Promise<Start> {
  const { collectionPath } = await import("@kubeloom/client/internal");
  const k8s = await import("@kubernetes/client-node");
  const config = new k8s.KubeConfig();
  config.loadFromFile(kubeconfig);
  const core = config.makeApiClient(k8s.CoreV1Api);
  const custom = config.makeApiClient(k8s.CustomObjectsApi);
  type List = () => Promise<import("@kubernetes/client-node").KubernetesListObject<object>>;
  const listOf = ({ apiVersion, resource }: ResolvedName, namespace: string | undefined): List => {
    const [group = "", version = ""] = apiVersion.split("/");
    const lists: Record<string, List | undefined> = {
      pods: () => core.listPodForAllNamespaces(),
      nodes: () => core.listNode(),
      events: () => core.listEventForAllNamespaces(),
      secrets: () => core.listSecretForAllNamespaces(),
      configmaps: () =>
        namespace ? core.listNamespacedConfigMap({ namespace }) : core.listConfigMapForAllNamespaces(),
    };
    return lists[resource] ?? ((() => custom.listClusterCustomObject({ group, version, plural: resource })) as List);
  };
  return (type, onEvent, namespace) => {
    const informer = k8s.makeInformer(config, collectionPath(type, namespace), listOf(type, namespace));
    for (const change of ["add", "update", "delete"] as const) informer.on(change, () => onEvent(change));
    informer.on("error", (error: unknown) => {
      throw error;
    });
    return { synced: informer.start(), size: () => informer.list().length, stop: () => informer.stop() };
  };
}

/** Loads a library and its kubeconfig, so that neither counts towards the time to sync. */
export function prepare(name: ContenderName, kubeconfig: string, trim: Trim = "none"): Promise<Start> {
  return name === "client-node" ? clientNode(kubeconfig) : kubeloom(kubeconfig, trim, name === "kubeloom");
}
