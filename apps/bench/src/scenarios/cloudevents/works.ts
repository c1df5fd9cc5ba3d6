import { manifestWorkCodec } from "@kubeloom/cloudevents-store";
import type { ManifestWork, WorkStatus } from "@kubeloom/manifest-work";

/** A work of three ConfigMaps, about 1 kB. */
export function sampleWork(namespace: string, name: string, generation = 1): ManifestWork {
  const manifests = [0, 1, 2].map((at) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `${name}-${at}`, namespace: "demo" },
    data: { version: String(generation), text: "x".repeat(150) },
  }));
  const { apiVersion, kind } = manifestWorkCodec;
  const metadata = { name, namespace, uid: `${namespace}-${name}`, generation, labels: { app: name } };
  return { apiVersion, kind, metadata, spec: { workload: { manifests } } };
}

/** The status of a work that has been applied, about 1.7 kB. */
export function sampleStatus({ metadata, spec }: ManifestWork): WorkStatus {
  const common = { status: "True", reason: "Done", message: "Done", lastTransitionTime: "2026-01-01T00:00:00Z" };
  const conditions = ["Applied", "Available"].map((type) => ({
    type,
    ...common,
    observedGeneration: metadata?.generation,
  }));
  const manifests = spec?.workload?.manifests?.map((manifest, ordinal) => ({
    resourceMeta: {
      ordinal,
      group: "",
      version: "v1",
      kind: "ConfigMap",
      resource: "configmaps",
      name: manifest.metadata?.name ?? "",
      namespace: "demo",
    },
    conditions,
  }));
  return { conditions, resourceStatus: { manifests } };
}

export async function seconds(work: () => unknown): Promise<number> {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}
