import { ApiError, hasCode, KubeError } from "./errors.ts";
import { checkResourceName, describeKind, type ResourceName } from "./kind.ts";
import { apiPath, type ResolvedName } from "./paths.ts";
import { SharedWork } from "./shared-work.ts";

const AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

const VERSION_TTL_MS = 60_000;

export interface ApiResource {
  readonly apiVersion: string;
  readonly kind: string;
  /** The plural name, as in URLs. */
  readonly resource: string;
  readonly namespaced: boolean;
  readonly verbs: readonly string[];
  readonly shortNames: readonly string[];
  readonly subresources: readonly string[];
}

export interface DiscoveryResult {
  /** Within a group, the server's preferred version comes first. */
  readonly resources: readonly ApiResource[];
  /** Group versions that the server names but cannot describe now. */
  readonly failures: readonly { readonly apiVersion: string; readonly error: unknown }[];
}

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean; verbs?: string[]; shortNames?: string[] }[];
}

interface AggregatedVersion {
  version: string;
  freshness?: string;
  resources?: {
    resource: string;
    responseKind?: { kind: string };
    scope: string;
    verbs?: string[];
    shortNames?: string[];
    subresources?: { subresource: string }[];
  }[];
}

/** `/api` or `/apis`, in the aggregated form or a legacy one. */
interface Root {
  items?: { metadata?: { name?: string }; versions?: AggregatedVersion[] }[];
  versions?: string[];
  groups?: { versions: { groupVersion: string }[] }[];
}

interface Options {
  readonly signal?: AbortSignal | undefined;
  /** Whether to wait and repeat when the server asks for that with Retry-After. The default is true. */
  readonly retry?: boolean | undefined;
}

type Get = <T>(path: string, options: Options & { readonly accept?: string }) => Promise<T>;

function fromLegacy(apiVersion: string, { resources }: ResourceList): ApiResource[] {
  const parts = Map.groupBy(resources ?? [], ({ name }) => name.split("/")[0]);
  return (resources ?? [])
    .filter(({ name }) => !name.includes("/"))
    .map(({ name, kind, namespaced, verbs, shortNames = [] }) => {
      const subresources = parts.get(name)!.flatMap((part) => part.name.split("/").slice(1));
      return { apiVersion, kind, resource: name, namespaced, verbs: verbs ?? [], shortNames, subresources };
    });
}

function fromAggregated(apiVersion: string, { resources = [] }: AggregatedVersion): ApiResource[] {
  return resources.flatMap(({ resource, responseKind, scope, verbs, shortNames = [], subresources = [] }) => {
    if (!responseKind?.kind) return [];
    const described = { apiVersion, kind: responseKind.kind, resource, namespaced: scope === "Namespaced" };
    return { ...described, verbs: verbs ?? [], shortNames, subresources: subresources.map((each) => each.subresource) };
  });
}

/** Where several resources have one kind, as OpenShift's processedtemplates and templates do, kubectl takes the last. */
function find(resources: readonly ApiResource[] | undefined, name: ResourceName): ApiResource | undefined {
  return resources?.findLast((each) => (name.resource ? each.resource === name.resource : each.kind === name.kind));
}

/** What a server serves. A lookup reads only its own group version, so a broken group harms no other. */
export class Discovery {
  readonly #get: Get;
  readonly #known = new Map<string, readonly ApiResource[]>();
  readonly #loading = new Map<string, SharedWork<readonly ApiResource[]>>();
  #version: { readonly minor: number | undefined; readonly at: number } | undefined;
  #askingVersion: SharedWork<number | undefined> | undefined;

  constructor(get: Get) {
    this.#get = get;
  }

  /** The resource, if it has been seen already. Makes no request. */
  known(name: ResourceName): ApiResource | undefined {
    return find(this.#known.get(name.apiVersion), name);
  }

  /** Finds a kind's resource. A miss asks the server again, so new kinds are learnt; it then throws UNKNOWN_KIND. */
  async resolve(name: ResourceName, options?: Options): Promise<ResolvedName> {
    checkResourceName(name);
    if (name.resource !== undefined) return name;
    const found = this.known(name) ?? find(await this.resources(name.apiVersion, options), name);
    if (!found)
      throw new KubeError("UNKNOWN_KIND", `The server does not serve ${describeKind(name)}: the kind is absent.`);
    return found;
  }

  /** Asks the server for one group version's resources. There are none if it is not served. */
  resources(apiVersion: string, { signal, retry = true }: Options = {}): Promise<readonly ApiResource[]> {
    const id = `${apiVersion} ${retry}`;
    let loading = this.#loading.get(id);
    if (!loading || loading.over) {
      loading = new SharedWork((unwanted) => this.#load(apiVersion, { signal: unwanted, retry }));
      this.#loading.set(id, loading);
    }
    return loading.wait(signal).finally(() => {
      if (this.#loading.get(id)?.over) this.#loading.delete(id);
    });
  }

  /** Asks the server about one resource. Undefined if it does not say. Only an abort rejects. */
  async describe(name: ResourceName, options: Options = {}): Promise<ApiResource | undefined> {
    try {
      return find(await this.resources(name.apiVersion, options), name);
    } catch {
      options.signal?.throwIfAborted();
      return undefined;
    }
  }

  async #load(apiVersion: string, options: Options): Promise<readonly ApiResource[]> {
    try {
      const resources = fromLegacy(apiVersion, await this.#get<ResourceList>(apiPath(apiVersion), options));
      this.#known.set(apiVersion, resources);
      return resources;
    } catch (error) {
      if (!hasCode(error, "NOT_FOUND")) throw error;
      this.forget(apiVersion);
      return [];
    }
  }

  /** @internal The 34 of Kubernetes 1.34, as of a minute ago at most. Undefined if the server does not tell. */
  async minorVersion({ signal }: Options = {}): Promise<number | undefined> {
    if (this.#version && performance.now() - this.#version.at < VERSION_TTL_MS) return this.#version.minor;
    if (!this.#askingVersion || this.#askingVersion.over)
      this.#askingVersion = new SharedWork((unwanted) => this.#askVersion(unwanted));
    return this.#askingVersion.wait(signal);
  }

  async #askVersion(signal: AbortSignal): Promise<number | undefined> {
    let version;
    try {
      version = await this.#get<{ minor?: string } | null>("/version", { signal, retry: false });
    } catch (error) {
      // A gateway may pass on resources and nothing else.
      if (!(error instanceof ApiError) && !hasCode(error, "BAD_RESPONSE")) throw error;
      if (!hasCode(error, "FORBIDDEN", "NOT_FOUND")) return undefined;
    }
    // Some providers add a "+".
    this.#version = { minor: Number.parseInt(version?.minor ?? "") || undefined, at: performance.now() };
    return this.#version.minor;
  }

  forget(apiVersion: string): void {
    this.#known.delete(apiVersion);
  }

  /** Asks the server for everything that it serves: in two requests where it can aggregate, else group by group. */
  async all(options: Options = {}): Promise<DiscoveryResult> {
    const roots = Promise.all(
      ["/api", "/apis"].map((path) => this.#get<Root>(path, { ...options, accept: AGGREGATED })),
    );
    const versions = new Map<string, AggregatedVersion | undefined>();
    for (const root of await roots) {
      for (const version of root.versions ?? []) versions.set(version, undefined);
      for (const { groupVersion } of root.groups?.flatMap((group) => group.versions) ?? [])
        versions.set(groupVersion, undefined);
      for (const { metadata, versions: served = [] } of root.items ?? []) {
        for (const each of served)
          versions.set(metadata?.name ? `${metadata.name}/${each.version}` : each.version, each);
      }
    }
    const failures: { apiVersion: string; error: unknown }[] = [];
    const describe = async ([apiVersion, aggregated]: [string, AggregatedVersion | undefined]): Promise<
      readonly ApiResource[]
    > => {
      if (aggregated && aggregated.freshness !== "Stale") {
        return this.#known.set(apiVersion, fromAggregated(apiVersion, aggregated)).get(apiVersion)!;
      }
      return this.resources(apiVersion, options).catch((error: unknown) => {
        options.signal?.throwIfAborted();
        failures.push({ apiVersion, error });
        return [];
      });
    };
    return { resources: (await Promise.all([...versions].map(describe))).flat(), failures };
  }
}
