import { hasCode, pathSegment, type Client, type Resource, type Unstructured } from "@kubeloom/client";
import { groupOf } from "@kubeloom/client/internal";
import type { ResourceMeta, WorkSpec } from "@kubeloom/manifest-work";
import type { AppliedResource } from "../api.ts";
import { without } from "../json.ts";
import { configFinder, ownershipTest, type Config } from "../manifest-config.ts";

/** One manifest of a work, resolved against the spoke. */
export interface Target {
  readonly meta: ResourceMeta;
  readonly manifest: Unstructured;
  readonly config: Config;
  /** Whether the object gets the record as an owner. */
  readonly owned: boolean;
  /** Why it cannot be applied. */
  readonly error?: unknown;
}

/** A mistake in a manifest, which trying again cannot mend. */
export class InvalidManifest extends Error {}

/** By kind: its place in the order of applying. The kinds on one line share a place. */
const RANKS = new Map(
  [
    "Namespace CustomResourceDefinition PriorityClass StorageClass PersistentVolume PodSecurityPolicy",
    "ClusterRole ClusterRoleBinding Role RoleBinding",
    "ServiceAccount NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget",
    "Secret ConfigMap PersistentVolumeClaim",
    "Service",
    "Pod ReplicationController ReplicaSet Deployment DaemonSet StatefulSet Job CronJob HorizontalPodAutoscaler",
    "APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
  ].flatMap((kinds, rank) => kinds.split(" ").map((kind) => [kind, rank] as const)),
);

/** What others depend on goes first. Within a rank the spec's order holds. */
export function inApplyOrder(targets: readonly Target[]): Target[] {
  const rank = ({ meta }: Target): number => RANKS.get(meta.kind) ?? RANKS.size;
  return targets.toSorted((a, b) => rank(a) - rank(b));
}

export function fieldManagerOf({ config }: Target): string {
  return config.updateStrategy?.serverSideApply?.fieldManager || "work-agent";
}

export function resourceAt(
  client: Client,
  { group, version, resource, namespace }: AppliedResource,
): Resource<Unstructured> {
  return client.resource({
    apiVersion: group ? `${group}/${version}` : version,
    resource,
    namespaced: Boolean(namespace),
  });
}

const textOf = (value: unknown): string => (typeof value === "string" ? value : "");

function checkNames({ kind, version, name, namespace }: ResourceMeta): void {
  if (!kind || !version) throw new InvalidManifest("apiVersion and kind must be set");
  if (!name) throw new InvalidManifest("metadata.name must be set");
  try {
    pathSegment(name);
    if (namespace) pathSegment(namespace, "namespace");
  } catch (error) {
    throw new InvalidManifest((error as Error).message);
  }
}

/** Resolves every manifest. One that cannot be resolved has an `error`, and does not stop the others. */
export function resolveTargets(client: Client, spec: WorkSpec, signal: AbortSignal): Promise<Target[]> {
  const configFor = configFinder(spec.manifestConfigs ?? []);
  const isOwned = ownershipTest(spec.deleteOption);
  const resolve = async (written: Unstructured, ordinal: number): Promise<Target> => {
    const apiVersion = textOf(written.apiVersion);
    const kind = textOf(written.kind);
    const name = textOf(written.metadata?.name);
    const namespace = textOf(written.metadata?.namespace);
    const version = apiVersion.slice(apiVersion.indexOf("/") + 1);
    let meta: ResourceMeta = { ordinal, group: groupOf(apiVersion), version, kind, resource: "", name, namespace };
    try {
      checkNames(meta);
      const { resource, namespaced } = await client.discovery.resolve({ apiVersion, kind }, { signal });
      meta = { ...meta, resource, namespace: namespaced ? namespace : "" };
      if (namespaced && !namespace) throw new InvalidManifest(`metadata.namespace must be set for a ${kind}`);
      // A manifest copied from another cluster has these.
      const foreign = ["uid", "resourceVersion", "managedFields", ...(namespaced ? [] : ["namespace"])];
      const manifest = { ...written, metadata: without(written.metadata ?? {}, ...foreign) };
      return { meta, manifest, config: configFor(meta), owned: isOwned(meta) };
    } catch (cause) {
      signal.throwIfAborted();
      const error = hasCode(cause, "UNKNOWN_KIND")
        ? new Error(`the server doesn't have a resource type "${kind}"`)
        : cause;
      return { meta, manifest: written, config: {}, owned: false, error };
    }
  };
  return Promise.all((spec.workload?.manifests ?? []).map(resolve));
}
