import { kind, type Client, type KubeObject, type Resource } from "@kubeloom/client";
import { parseJson } from "@kubeloom/client/internal";
import type { OpenSearchConfig } from "../hub/types.ts";

interface ConfigMap extends KubeObject {
  readonly data?: Readonly<Record<string, string>>;
}

const CONFIG_MAP = kind<ConfigMap>({ apiVersion: "v1", kind: "ConfigMap" });

/**
 * A ConfigMap on the hub that names each backend which may hold our documents. By it, a backend is emptied even if its
 * last registry was deleted while no replica ran. Its UID tells this fleet's documents from another's.
 */
export class Ledger {
  readonly #api: Resource<ConfigMap>;
  readonly #metadata: { readonly namespace: string; readonly name: string };
  readonly #signal: AbortSignal;

  constructor(client: Client, namespace: string, signal: AbortSignal) {
    this.#api = client.resource(CONFIG_MAP);
    this.#metadata = { namespace, name: "fleet-search-backends" };
    this.#signal = signal;
  }

  /** Adds backends, and returns all that are recorded. Nothing is created until there is one. */
  async record(
    backends: ReadonlyMap<string, OpenSearchConfig>,
  ): Promise<{ fleet: string; backends: Map<string, OpenSearchConfig> }> {
    const [metadata, options] = [this.#metadata, { signal: this.#signal }];
    const data = Object.fromEntries([...backends].map(([id, config]) => [id, JSON.stringify(config)]));
    let ledger = await this.#api.find(metadata, options);
    if (Object.entries(data).some(([id, text]) => ledger?.data?.[id] !== text))
      ledger = await (ledger
        ? this.#api.patch(metadata, { data }, options)
        : this.#api.create({ metadata, data }, options));
    const entries = Object.entries(ledger?.data ?? {}).map(
      ([id, text]) => [id, parseJson<OpenSearchConfig>(text, `Key ${id} of ConfigMap ${metadata.name}`)] as const,
    );
    return { fleet: ledger?.metadata?.uid ?? "", backends: new Map(entries) };
  }

  async forget(id: string): Promise<void> {
    await this.#api.patch(this.#metadata, { data: { [id]: null } }, { signal: this.#signal });
  }
}
