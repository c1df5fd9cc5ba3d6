import type { Unstructured } from "@kubeloom/client";
import { isObject, messageOf } from "@kubeloom/client/internal";
import { manifestWorkCodec } from "@kubeloom/cloudevents-store";
import { checkResource } from "@kubeloom/cloudevents-store/internal";
import { objectKey } from "@kubeloom/indexer";
import type { ManifestWork } from "@kubeloom/manifest-work";
import { readDocuments, type Located } from "./documents.ts";

const { apiVersion: API_VERSION, kind: KIND } = manifestWorkCodec;
const FIELDS = ["apiVersion", "kind", "metadata", "spec", "status"];

/** The items of a List, or else the document itself. */
function unwrap({ where, value }: Located): Located[] {
  const { kind, items } = (value ?? {}) as Unstructured;
  if (kind !== "List" && kind !== `${KIND}List`) return [{ where, value }];
  if (!Array.isArray(items)) throw new Error(`${where}: items must be a list.`);
  return items.map((item: unknown, at) => ({ where: `${where}, items[${at}]`, value: item }));
}

/** The work, once for each cluster that it is for. */
function worksOf(value: unknown, clusters: readonly string[]): ManifestWork[] {
  if (!isObject(value)) throw new Error(`The content must be a ${KIND} or a List.`);
  const work = value as Unstructured;
  if (work.kind !== KIND)
    throw new Error(`kind must be ${KIND}. Other objects go under spec.workload.manifests of one.`);
  if (work.apiVersion !== API_VERSION) throw new Error(`apiVersion must be ${API_VERSION}.`);
  const unknown = Object.keys(work).find((field) => !FIELDS.includes(field));
  if (unknown) throw new Error(`${unknown} is not a known field; these are: ${FIELDS.join(", ")}.`);
  const own = work.metadata?.namespace;
  if (own && clusters.some((cluster) => cluster !== own))
    throw new Error("metadata.namespace names another cluster than --cluster does.");
  if (!own && clusters.length === 0)
    throw new Error("metadata.namespace is missing. Set it to the cluster's name, or give --cluster.");
  return (own ? [own] : clusters).map((namespace) =>
    checkResource(manifestWorkCodec, { ...work, metadata: { ...work.metadata, namespace } }),
  );
}

/** Reads and checks every work in the files. The first fault rejects, with its file and field. */
export async function readWorks(paths: readonly string[], clusters: readonly string[]): Promise<ManifestWork[]> {
  const found = new Map<string, { where: string; work: ManifestWork }>();
  for (const path of paths) {
    const documents = (await readDocuments(path)).flatMap(unwrap);
    if (documents.length === 0) throw new Error(`${path === "-" ? "Standard input" : path} holds no work.`);
    for (const { where, value } of documents) {
      try {
        for (const work of worksOf(value, clusters)) {
          const key = objectKey(work);
          if (found.has(key)) throw new Error(`metadata.name repeats the work "${key}" of ${found.get(key)?.where}.`);
          found.set(key, { where, work });
        }
      } catch (cause) {
        throw new Error(`${where}: ${messageOf(cause)}`, { cause });
      }
    }
  }
  return [...found.values()].map(({ work }) => work);
}
