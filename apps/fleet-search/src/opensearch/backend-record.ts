import { kind, type Client, type Resource, type Wire } from "@kubeloom/client";
import { parseJson } from "@kubeloom/client/internal";
import type { V1ConfigMap } from "@kubernetes/client-node";
import type { OpenSearchConfig } from "../hub/types.ts";

const CONFIG_MAP = kind<V1ConfigMap>({ apiVersion: "v1", kind: "ConfigMap" });

/**
 * A ConfigMap on the hub that names each backend which may hold our documents. By it, a backend is emptied even if its
 * last registry was deleted while no replica ran. Its UID tells this fleet's documents from another's.
 */
export class BackendRecord {
  readonly #api: Resource<Wire<V1ConfigMap>>;
  readonly #metadata: { readonly namespace: string; readonly name: string };
  readonly #signal: AbortSignal;

  constructor(client: Client, namespace: string, signal: AbortSignal) {
    this.#api = client.resource(CONFIG_MAP);
    this.#metadata = { namespace, name: "fleet-search-backends" };
    this.#signal = signal;
  }

  /** Adds backends, and returns all that are recorded, with the fleet's ID. Nothing is created until there is one. */
  async add(
    backends: ReadonlyMap<string, OpenSearchConfig>,
  ): Promise<{ fleetId: string; backends: Map<string, OpenSearchConfig> }> {
    const data = Object.fromEntries([...backends].map(([id, config]) => [id, JSON.stringify(config)]));
    const configMap = await this.#include(data);
    const recorded = new Map<string, OpenSearchConfig>();
    for (const [id, text] of Object.entries(configMap?.data ?? {}))
      recorded.set(id, parseJson<OpenSearchConfig>(text, `Key ${id} of ConfigMap ${this.#metadata.name}`));
    return { fleetId: configMap?.metadata?.uid ?? "", backends: recorded };
  }

  /** Returns the ConfigMap once it has these entries. It is written only if it lacks one. */
  async #include(data: Record<string, string>): Promise<Wire<V1ConfigMap> | undefined> {
    const metadata = this.#metadata;
    const options = { signal: this.#signal };
    const existing = await this.#api.find(metadata, options);
    if (Object.entries(data).every(([id, text]) => existing?.data?.[id] === text)) return existing;
    return existing ? this.#api.patch(metadata, { data }, options) : this.#api.create({ metadata, data }, options);
  }

  async forget(id: string): Promise<void> {
    await this.#api.patch(this.#metadata, { data: { [id]: null } }, { signal: this.#signal });
  }
}
