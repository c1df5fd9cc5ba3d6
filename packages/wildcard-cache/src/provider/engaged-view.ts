import { KubeError, type Client, type Kind, type KubeObject, type Unstructured } from "@kubeloom/client";
import type { ReadOptions } from "@kubeloom/informer";
import type { ClusterView } from "@kubeloom/multicluster";
import { checkClusterName } from "../keys.ts";
import type { ListOptions } from "../options.ts";
import type { WorkspaceView } from "../view.ts";

export interface Engagements {
  /** The cluster's view on its shard, while it is engaged. */
  viewOf(cluster: string): WorkspaceView | undefined;
  /** Waits until it is known which clusters are engaged. Gives what stands in the way of knowing them all. */
  settled(signal: AbortSignal | undefined): Promise<Error | undefined>;
}

/** One logical cluster, on whichever shard has it at the time. While it is not engaged, reads find nothing. */
export class EngagedView implements ClusterView {
  readonly name: string;
  readonly #engagements: Engagements;

  /** @internal Use `provider.cluster()`. */
  constructor(engagements: Engagements, name: string) {
    checkClusterName(name);
    this.#engagements = engagements;
    this.name = name;
  }

  /** Talks to the cluster through its shard's virtual workspace. Throws CLOSED while the cluster is not engaged. */
  get client(): Client {
    const view = this.#engagements.viewOf(this.name);
    if (!view) throw new KubeError("CLOSED", `Logical cluster "${this.name}" is not engaged.`);
    return view.client;
  }

  async #read<R>({ signal }: ReadOptions, read: (view: WorkspaceView) => Promise<R>): Promise<Awaited<R> | undefined> {
    let view = this.#engagements.viewOf(this.name);
    if (!view) {
      const obstacle = await this.#engagements.settled(signal);
      view = this.#engagements.viewOf(this.name);
      // The cluster may be on the very shard that cannot be read.
      if (!view && obstacle) throw obstacle;
    }
    return view && (await read(view));
  }

  get<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    key: string,
    options: ReadOptions = {},
  ): Promise<T | undefined> {
    return this.#read(options, (view) => view.get(type, key, options));
  }

  async list<T extends KubeObject = Unstructured>(type: Kind<T>, options: ListOptions = {}): Promise<T[]> {
    return (await this.#read(options, (view) => view.list(type, options))) ?? [];
  }

  async byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    options: ListOptions = {},
  ): Promise<T[]> {
    return (await this.#read(options, (view) => view.byIndex(type, index, value, options))) ?? [];
  }
}
