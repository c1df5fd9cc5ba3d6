import { hasCode, KubeError, type Client, type Kind, type KubeObject } from "@kubeloom/client";
import { listWatch, type Change, type ListWatchOptions, type Source } from "@kubeloom/informer";
import { viewAsV1 } from "./convert.ts";
import type { Crd, V1beta1Crd } from "./types.ts";

/** Best first, which is also the order of every server that has both. */
const API_VERSIONS = ["v1", "v1beta1"] as const;
const RESOURCE = "customresourcedefinitions";

/** A version of `apiextensions.k8s.io`. */
export type CrdApiVersion = (typeof API_VERSIONS)[number];

export function checkApiVersion(version: CrdApiVersion): CrdApiVersion {
  if (API_VERSIONS.includes(version)) return version;
  throw new RangeError(`The CRD API version must be ${API_VERSIONS.join(" or ")}, not ${JSON.stringify(version)}.`);
}

function crdKind(version: CrdApiVersion): Kind<KubeObject> {
  const apiVersion = `apiextensions.k8s.io/${version}`;
  return { apiVersion, kind: "CustomResourceDefinition", resource: RESOURCE, namespaced: false };
}

async function discoverVersion(client: Client, signal: AbortSignal): Promise<CrdApiVersion> {
  for (const version of API_VERSIONS) {
    const resources = await client.discovery.resources(crdKind(version).apiVersion, { signal });
    if (resources.some(({ resource }) => resource === RESOURCE)) return version;
  }
  throw new KubeError("UNKNOWN_KIND", `The server serves CRDs through neither ${API_VERSIONS.join(" nor ")}.`);
}

function converted(change: Change<KubeObject>): Change<Crd> {
  return "object" in change ? { type: change.type, object: viewAsV1(change.object as V1beta1Crd) } : change;
}

/**
 * CRDs as v1, read through `version`. If that is not given or not served, it tells `onDiscovered` which one is, and
 * expects to be replaced.
 */
export function crdSource(
  client: Client,
  version: CrdApiVersion | undefined,
  options: ListWatchOptions,
  onDiscovered: (version: CrdApiVersion) => void,
): Source<Crd> {
  const wire = listWatch(client, crdKind(version ?? "v1"), options);
  return {
    description: version ? wire.description : "CustomResourceDefinition",
    closed: client.closed,
    async *changes(context): AsyncGenerator<readonly Change<Crd>[]> {
      const rediscover = async (): Promise<void> => {
        const served = await discoverVersion(client, context.signal);
        if (served !== version && !context.signal.aborted) onDiscovered(served);
      };
      if (!version) return rediscover();
      for await (const batch of wire.changes(context)) {
        yield version === "v1" ? (batch as readonly Change<Crd>[]) : batch.map(converted);
        if (batch.some((change) => "error" in change && hasCode(change.error, "UNKNOWN_KIND"))) await rediscover();
      }
    },
  };
}
