import { defineCrd, type Crd, type DefinedCrd, type Schema } from "@kubeloom/schema";
import { inParallel, seededRandom, type TestCluster } from "@kubeloom/testing";

export const CRDS_PATH = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
/** What operators most often embed in their own kinds. */
const EMBEDDED =
  "Affinity Container EnvVar EnvFromSource PodSecurityContext Probe ResourceRequirements SecurityContext SecretKeySelector Toleration TopologySpreadConstraint PersistentVolumeClaimSpec ServiceSpec VolumeMount".split(
    " ",
  );

/** A schema in the server's OpenAPI document, which unlike a CRD's may refer to others. */
interface ServerSchema extends Omit<Schema, "items" | "additionalProperties" | "properties"> {
  readonly $ref?: string;
  readonly allOf?: readonly ServerSchema[];
  readonly items?: ServerSchema;
  readonly additionalProperties?: ServerSchema;
  readonly properties?: Readonly<Record<string, ServerSchema>>;
}

export function crdOf(index: number, schema: Schema = { type: "object" }): DefinedCrd {
  return defineCrd({
    group: `team${Math.floor(index / 10)}.example.com`,
    version: "v1",
    names: { kind: `Thing${index}`, plural: `thing${index}s` },
    scope: "Cluster",
    schema,
  });
}

/** An object to apply. The server would hold a create for 2 s, while its CRD is new. */
export function objectOf({ spec }: Crd): { apiVersion: string; kind: string; metadata: { name: string } } {
  return { apiVersion: `${spec.group}/v1`, kind: spec.names.kind, metadata: { name: "first" } };
}

export async function createCrds(cluster: TestCluster, crds: Iterable<DefinedCrd>): Promise<void> {
  await inParallel(crds, (crd) => cluster.installCrd(crd), 8);
}

/** A schema of the server's own with its references resolved, as controller-gen writes it into a CRD. */
function inline(all: Readonly<Record<string, ServerSchema>>, schema: ServerSchema): Schema {
  const reference = (schema.allOf?.[0] ?? schema).$ref?.split("/").at(-1);
  if (reference) return { ...inline(all, all[reference]!), description: schema.description };
  const { type, format, description, required, items, additionalProperties, properties } = schema;
  if (!type) return { "x-kubernetes-int-or-string": true };
  return {
    type,
    format,
    description,
    required,
    items: items && inline(all, items),
    additionalProperties: additionalProperties && inline(all, additionalProperties),
    properties:
      properties && Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, inline(all, each)])),
  };
}

/**
 * CRDs with schemas of about `bytes`. Half of each is Kubernetes types, taken from the server's OpenAPI document. The
 * other half is fields of its own, whose names and descriptions no other CRD has.
 */
export async function sampleCrds(
  cluster: TestCluster,
  { count, bytes, seed }: { count: number; bytes: number; seed: number },
): Promise<DefinedCrd[]> {
  type Document = { components: { schemas: Record<string, ServerSchema> } };
  const { schemas } = (await cluster.request<Document>("GET", "/openapi/v3/api/v1")).components;
  const embedded = EMBEDDED.map((name) => ({
    name: name[0]!.toLowerCase() + name.slice(1),
    schema: inline(schemas, schemas[`io.k8s.api.core.v1.${name}`]!),
  }));
  const words = Object.values(schemas).flatMap(({ description }) => description?.match(/\b[a-z]{2,}\b/g) ?? []);
  const random = seededRandom(seed);
  const int = (below: number): number => Math.floor(random() * below);
  const pick = <T>(choices: readonly T[]): T => choices[int(choices.length)]!;
  const fieldName = (): string => pick(words) + pick(words).replace(/^./, (first) => first.toUpperCase());
  const field = (depth: number): Schema => {
    const description = `${Array.from({ length: 6 + int(40) }, () => pick(words)).join(" ")}.`;
    if (depth === 0 || random() < 0.6) return { description, type: pick(["string", "string", "integer", "boolean"]) };
    const members = Array.from({ length: 2 + int(6) }, () => [fieldName(), field(depth - 1)] as const);
    const object: Schema = { type: "object", properties: Object.fromEntries(members), required: [members[0]![0]] };
    return random() < 0.3 ? { description, type: "array", items: object } : { description, ...object };
  };

  return Array.from({ length: count }, (_, index) => {
    const properties: Record<string, Schema> = {};
    let size = 0;
    const add = (name: string, schema: Schema, limit: number): void => {
      const more = JSON.stringify(schema).length;
      if (Object.hasOwn(properties, name) || size + more > limit) return;
      properties[name] = schema;
      size += more;
    };
    for (const { name, schema } of embedded.flatMap(() => [pick(embedded), pick(embedded)]))
      add(name, schema, bytes / 2);
    while (size < bytes) add(fieldName(), field(2), Infinity);
    return crdOf(index, { type: "object", properties: { spec: { type: "object", properties } } });
  });
}
