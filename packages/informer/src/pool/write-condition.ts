import type { Client, KubeObject, ResourceWrite } from "@kubeloom/client";
import { collectionPath } from "@kubeloom/client/internal";
import { joinKey, matcher } from "@kubeloom/indexer";
import { formatFieldSelector, parseFieldSelector } from "@kubeloom/indexer/internal";
import type { Informer } from "../informer.ts";
import type { CheckedSelection } from "../list-watch/options.ts";
import { isOlder } from "../resource-version.ts";
import type { OwnSettings } from "./settings.ts";

/** Whether a synced cache shows a write. */
export type Shows = () => boolean;

/** The write that takes the last finalizer off a deleted object also removes it. */
function isGone({ metadata }: KubeObject): boolean {
  const graceful = (metadata as { deletionGracePeriodSeconds?: number } | undefined)?.deletionGracePeriodSeconds;
  return metadata?.deletionTimestamp !== undefined && !metadata.finalizers?.length && !graceful;
}

/** Works out how one informer's cache will look once it shows a write. */
export class WriteConditions {
  readonly #informer: Informer<KubeObject, string>;
  readonly #selection: CheckedSelection;
  readonly #hasOwnKeys: boolean;
  readonly #hasSelect: boolean;
  readonly #selects: (object: KubeObject) => boolean;
  /** One test for each field of the field selector. */
  readonly #lacksField: ((object: KubeObject) => boolean)[];

  constructor(informer: Informer<KubeObject, string>, selection: CheckedSelection, settings: OwnSettings) {
    const { labelSelector, fieldSelector } = selection;
    this.#informer = informer;
    this.#selection = selection;
    this.#hasOwnKeys = settings.key !== undefined;
    this.#hasSelect = settings.select !== undefined;
    this.#selects = matcher({ labelSelector, fieldSelector });
    this.#lacksField = parseFieldSelector(fieldSelector ?? "").map(({ field }) =>
      matcher({ fieldSelector: `${field}=` }),
    );
  }

  /** Undefined where the write does not tell, and the server must be asked. */
  of(write: ResourceWrite): Shows | undefined {
    const { object, deleted } = write;
    const { uid, resourceVersion } = object.metadata ?? {};
    const isDeletingOrGone = (): boolean => {
      const cached = this.#cached(object);
      return !cached || cached.metadata?.deletionTimestamp !== undefined;
    };
    if (deleted && uid) return isDeletingOrGone;
    // As after an eviction or a binding, which answer with a Status.
    if (!resourceVersion) return undefined;
    if (isGone(object)) {
      // Without its finalizers, a cached object cannot be told from one that is gone.
      if (this.#hasSelect) return undefined;
      return () => {
        const cached = this.#cached(object);
        // If the cache ever shows such a state, something else keeps the object, as its spec does a namespace.
        return !cached || (isGone(cached) && this.#reached(resourceVersion));
      };
    }
    const isSelected = this.#isSelected(object);
    return isSelected === undefined ? undefined : this.#showsState(object, resourceVersion, isSelected);
  }

  #isSelected(object: KubeObject): boolean | undefined {
    if (!this.#selection.labelSelector && !this.#selection.fieldSelector) return true;
    // A server's field need not be a path in the object, so one that seems absent may have any value there.
    if (!object.kind || this.#lacksField.some((lacks) => lacks(object))) return undefined;
    return this.#selects(object);
  }

  /** Lists the one object under the informer's own selectors, which needs no right that the informer lacks. */
  async fromServer({ type, object }: ResourceWrite, writer: Client, signal: AbortSignal): Promise<Shows> {
    const { namespace, name = "" } = object.metadata ?? {};
    const { labelSelector, fieldSelector } = this.#selection;
    const byName = formatFieldSelector({ "metadata.name": name });
    const query = { labelSelector, fieldSelector: fieldSelector ? `${fieldSelector},${byName}` : byName };
    const list = await writer.request<KubeObject & { items: KubeObject[] | null }>(collectionPath(type, namespace), {
      query,
      signal,
    });
    const [found] = list.items ?? [];
    return this.#showsState(found ?? object, (found ?? list).metadata?.resourceVersion, found !== undefined);
  }

  #showsState(object: KubeObject, version: string | undefined, isSelected: boolean): Shows {
    if (isSelected) return () => this.#reached(version);
    // The watch sends nothing about an object that it does not select, so the cache may never reach this version.
    return () => this.#reached(version) || !this.#cached(object);
  }

  #reached(version: string | undefined): boolean {
    return !isOlder(this.#informer.resourceVersion, version);
  }

  #cached({ metadata: { namespace, name = "", uid } = {} }: KubeObject): KubeObject | undefined {
    if (this.#hasOwnKeys) return uid ? this.#informer.list({ fieldSelector: { "metadata.uid": uid } })[0] : undefined;
    const found = this.#informer.get(joinKey({ namespace, name }));
    return !uid || found?.metadata?.uid === uid ? found : undefined;
  }
}
