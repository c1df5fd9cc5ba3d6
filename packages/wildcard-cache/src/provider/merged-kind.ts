import type { KubeObject, ResourceName } from "@kubeloom/client";
import { abortable, describeKind } from "@kubeloom/client/internal";
import { Informer, type Change, type InformerStatus, type Subscription } from "@kubeloom/informer";
import { storeKey } from "../keys.ts";
import type { WorkspaceView } from "../view.ts";
import type { Shard } from "./shard.ts";
import type { Shards } from "./shards.ts";

interface Member {
  readonly subscription: Subscription;
  /** What has been passed on, to take it back when the cluster leaves. */
  readonly objects: Map<string, KubeObject>;
}

/**
 * One kind in every engaged cluster of every shard, as one informer over the shards' own objects. Its subscribers get
 * an informer's guarantees, whichever shards and clusters come and go.
 */
export class MergedKind {
  readonly informer: Informer<KubeObject>;
  readonly #type: ResourceName;
  readonly #shards: Shards;
  readonly #members = new Map<string, Member>();
  #pending: Change<KubeObject>[] = [];
  #wake: (() => void) | undefined;

  constructor(type: ResourceName, shards: Shards, onError: (error: Error, description: string) => void) {
    const description = `${describeKind(type)} in all workspaces`;
    this.#type = type;
    this.#shards = shards;
    this.informer = new Informer<KubeObject>(
      { description, changes: ({ signal }) => this.#changes(signal) },
      { key: storeKey, onError: (error) => onError(error, description) },
    );
  }

  /** Starts the shard's watch, so that it is warm before its first cluster is engaged. */
  addShard(shard: Shard): void {
    shard.cache.feed(this.#type);
  }

  engage(view: WorkspaceView): void {
    const objects = new Map<string, KubeObject>();
    const subscription = view.subscribe(this.#type, ({ type, key, object }) => {
      if (type === "delete") objects.delete(key);
      else objects.set(key, object);
      this.#push(type === "delete" ? "remove" : "put", object);
    });
    this.#members.set(view.name, { subscription, objects });
  }

  disengage(cluster: string): void {
    const member = this.#members.get(cluster);
    this.#members.delete(cluster);
    member?.subscription.unsubscribe();
    for (const object of member?.objects.values() ?? []) this.#push("remove", object);
  }

  #push(type: "put" | "remove", object: KubeObject): void {
    this.#pending.push({ type, object, frozen: true });
    this.#wake?.();
  }

  #take(): Change<KubeObject>[] {
    const batch = this.#pending;
    this.#pending = [];
    this.#wake = undefined;
    return batch;
  }

  async *#changes(signal: AbortSignal): AsyncGenerator<Change<KubeObject>[]> {
    const unlessFailing = { signal, failFast: true };
    await this.#shards.ready({ signal });
    await this.#shards.settled(signal);
    await Promise.allSettled([...this.#shards].map(({ cache }) => cache.start(this.#type, unlessFailing)));
    await Promise.allSettled([...this.#members.values()].map(({ subscription }) => subscription.ready(unlessFailing)));
    this.#take();
    const held = [...this.#members.values()].flatMap(({ objects }) => [...objects.values()]);
    yield [
      { type: "begin" },
      ...held.map((object) => ({ type: "put", object, frozen: true }) as const),
      { type: "complete" },
    ];
    for (;;) {
      if (this.#pending.length === 0) await abortable(new Promise<void>((wake) => (this.#wake = wake)), signal);
      yield this.#take();
    }
  }

  /** Stale while the slice or any shard is failing, since the other shards' objects still flow. */
  get status(): InformerStatus {
    const own = this.informer.status;
    if (own.state === "stopped") return own;
    const parts = [...this.#shards].flatMap((shard) => [shard.status, shard.cache.feed(this.#type).status]);
    const failing = [this.#shards.status, ...parts].find(({ error }) => error);
    return failing ? { ...failing, state: own.state === "live" ? "stale" : own.state } : own;
  }
}
