import { edit, type Editable } from "@kubeloom/client";
import type { Crd, CrdVersion, V1beta1Crd } from "@kubeloom/schema";

const V1 = "apiextensions.k8s.io/v1";
const V1BETA1 = "apiextensions.k8s.io/v1beta1";

type OldSpec = V1beta1Crd["spec"];

/** Leaves out what the server would not write: null, false, 0, "" and []. An empty object stays. */
function omitEmpty<T extends object>(fields: T): T {
  const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => isSet(value))) as T;
}

function convertConversion(conversion: OldSpec["conversion"]): Crd["spec"]["conversion"] {
  const { strategy = "None", webhookClientConfig: config, conversionReviewVersions } = omitEmpty(conversion ?? {});
  const service = config?.service && { ...config.service, port: config.service.port ?? 443 };
  const webhook = omitEmpty({
    clientConfig: config && omitEmpty({ ...config, service }),
    conversionReviewVersions: conversionReviewVersions ?? (strategy === "Webhook" ? ["v1beta1"] : undefined),
  });
  return Object.keys(webhook).length > 0 ? { strategy, webhook } : { strategy };
}

function convertSpec(spec: OldSpec): Crd["spec"] {
  const { version, versions, validation, subresources, additionalPrinterColumns, selectableFields, ...rest } =
    omitEmpty(spec);
  const sharedByVersions = omitEmpty({ schema: validation, subresources, additionalPrinterColumns, selectableFields });
  const convertVersion = (own: NonNullable<typeof versions>[number]): CrdVersion => {
    const merged = { ...own, ...sharedByVersions };
    const columns = merged.additionalPrinterColumns?.map(({ JSONPath, ...column }) =>
      omitEmpty({ ...column, jsonPath: JSONPath }),
    );
    const { served, storage } = own;
    return {
      ...omitEmpty({ ...merged, additionalPrinterColumns: columns }),
      served: served ?? false,
      storage: storage ?? false,
    };
  };
  const { kind, singular, listKind } = spec.names;
  return omitEmpty({
    ...rest,
    names: omitEmpty({ ...spec.names, singular: singular || kind.toLowerCase(), listKind: listKind || `${kind}List` }),
    scope: spec.scope || "Namespaced",
    versions: (versions ?? [{ name: version!, served: true, storage: true }]).map(convertVersion),
    conversion: convertConversion(spec.conversion),
    preserveUnknownFields: spec.preserveUnknownFields ?? true,
  });
}

function flawOf(crd: V1beta1Crd | undefined): string | undefined {
  if (crd?.kind && crd.kind !== "CustomResourceDefinition") return `its kind is ${crd.kind}`;
  if (crd?.apiVersion && crd.apiVersion !== V1BETA1) return `its apiVersion is ${crd.apiVersion}`;
  if (typeof crd?.spec?.names?.kind !== "string") return "it has no spec.names.kind";
  if (!crd.spec.version && !crd.spec.versions?.length) return "it has neither spec.version nor spec.versions";
  return undefined;
}

/** The v1 form of a CRD. It shares parts with its input, and between its versions. */
export function viewAsV1(crd: V1beta1Crd): Crd {
  const flaw = flawOf(crd);
  if (flaw) throw new TypeError(`Cannot convert "${crd?.metadata?.name ?? ""}" as a v1beta1 CRD: ${flaw}.`);
  const spec = convertSpec(crd.spec);
  const metadata = { ...crd.metadata };
  // Servers up to 1.19 set it, to the path that the CRD was read through.
  if (metadata.selfLink) metadata.selfLink = metadata.selfLink.replace(V1BETA1, V1);
  const storedVersions = crd.status?.storedVersions?.length
    ? crd.status.storedVersions
    : spec.versions.filter(({ storage }) => storage).map(({ name }) => name);
  const status = { ...crd.status, storedVersions };
  return { ...crd, kind: "CustomResourceDefinition", apiVersion: V1, metadata, spec, status };
}

/**
 * A v1beta1 CRD as a server would give it through v1, with v1beta1's defaults applied. The result shares nothing with
 * the input, nor one version with another. Throws a TypeError for anything that is not a v1beta1 CRD.
 */
export function convertV1beta1ToV1(crd: V1beta1Crd): Editable<Crd> {
  return edit(viewAsV1(crd));
}
