import type { ResolvedName } from "@kubeloom/client";

export const PODS: ResolvedName = { apiVersion: "v1", kind: "Pod", resource: "pods", namespaced: true };

export type ContenderName = "kubeloom" | "kubeloom, drop" | "client-node";

/** An informer as its library's documentation sets it up, with one handler that counts events. */
export interface Running {
  readonly synced: Promise<void>;
  size(): number;
  stop(): Promise<void>;
}

export type Start = (type: ResolvedName, onEvent: () => void, namespace?: string) => Running;

async function kubeloom(kubeconfig: string, managedFields: "keep" | "drop"): Promise<Start> {
  const [{ connect }, { createInformer }] = await Promise.all([
    import("@kubeloom/client"),
    import("@kubeloom/informer"),
  ]);
  const client = await connect({ kubeconfig });
  return (type, onEvent, namespace) => {
    const informer = createInformer(client, type, { namespace, managedFields });
    informer.subscribe(onEvent);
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
    informer.on("change", onEvent);
    informer.on("error", (error: unknown) => {
      throw error;
    });
    return { synced: informer.start(), size: () => informer.list().length, stop: () => informer.stop() };
  };
}

/** Loads a library and its kubeconfig, so that neither counts towards the time to sync. */
export function prepare(name: ContenderName, kubeconfig: string): Promise<Start> {
  return name === "client-node" ? clientNode(kubeconfig) : kubeloom(kubeconfig, name === "kubeloom" ? "keep" : "drop");
}
