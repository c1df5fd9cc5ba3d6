import { hasCode, KubeError, type Client, type Kind, type KubeObject } from "@kubeloom/client";
import { PARTIAL } from "@kubeloom/client/internal";
import { listWatch, type Change, type ListWatchOptions, type Source } from "@kubeloom/informer";
import type { Crd, V1beta1Crd } from "@kubeloom/schema";
import { viewAsV1 } from "./convert.ts";

/** Best first, which is also the order of every server that has both. */
const API_VERSIONS = ["v1", "v1beta1"] as const;
const RESOURCE = "customresourcedefinitions";

/** A version of `apiextensions.k8s.io`. */
export type CrdApiVersion = (typeof API_VERSIONS)[number];

export interface CrdSourceOptions extends Omit<ListWatchOptions, "namespace" | "metadataOnly"> {
  /** "drop" stores CRDs without their schemas, which are nearly all of their size. The default is "keep". */
  readonly schemas?: "keep" | "drop" | undefined;
}

export function checkApiVersion(version: CrdApiVersion): void {
  if (API_VERSIONS.includes(version)) return;
  throw new RangeError(`The CRD API version must be ${API_VERSIONS.join(" or ")}, not ${JSON.stringify(version)}.`);
}

function crdKind(version: CrdApiVersion): Kind<KubeObject> {
  const apiVersion = `apiextensions.k8s.io/${version}`;
  return { apiVersion, kind: "CustomResourceDefinition", resource: RESOURCE, namespaced: false };
}

async function discoverVersion(client: Client, signal: AbortSignal): Promise<CrdApiVersion> {
  for (const version of API_VERSIONS) {
    const resources = await client.discovery.resources(crdKind(version).apiVersion, { signal, retry: false });
    if (resources.some(({ resource }) => resource === RESOURCE)) return version;
  }
  throw new KubeError("UNKNOWN_KIND", `The server serves CRDs through neither ${API_VERSIONS.join(" nor ")}.`);
}

function withoutSchemas({ metadata, spec, ...rest }: Crd): Crd & { readonly [PARTIAL]: true } {
  const annotations = metadata.annotations && { ...metadata.annotations };
  // kubectl keeps a copy of the whole manifest there.
  delete annotations?.["kubectl.kubernetes.io/last-applied-configuration"];
  const versions = spec.versions.map((version) => ({ ...version, schema: undefined }));
  return { ...rest, metadata: { ...metadata, annotations }, spec: { ...spec, versions }, [PARTIAL]: true };
}

/**
 * CRDs as v1, read through `version`. If that is not given or not served, it tells `onDiscovered` which one is, and
 * expects to be replaced.
 */
export function crdSource(
  client: Client,
  version: CrdApiVersion | undefined,
  options: CrdSourceOptions,
  onDiscovered: (version: CrdApiVersion) => void,
): Source<Crd> {
  const { schemas = "keep" } = options;
  if (schemas !== "keep" && schemas !== "drop")
    throw new TypeError(`schemas must be "keep" or "drop", not ${JSON.stringify(schemas)}.`);
  const wire = listWatch(client, crdKind(version ?? "v1"), options);
  const prepare = (change: Change<KubeObject>): Change<Crd> => {
    if (!("object" in change) || (version === "v1" && schemas === "keep")) return change as Change<Crd>;
    const crd = version === "v1" ? (change.object as Crd) : viewAsV1(change.object as V1beta1Crd);
    return { type: change.type, object: schemas === "drop" ? withoutSchemas(crd) : crd };
  };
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
        yield batch.map(prepare);
        const versionIsGone = batch.some((change) => "error" in change && hasCode(change.error, "UNKNOWN_KIND"));
        if (versionIsGone) await rediscover();
      }
    },
  };
}
