import { hasCode, type KubeObject } from "@kubeloom/client";
import { messageOf } from "@kubeloom/client/internal";
import type { ServedResource } from "@kubeloom/crd-controller";
import { splitKey } from "@kubeloom/indexer";
import { Informer, type InformerStatus } from "@kubeloom/informer";
import { mayPass, objectsOf, type Target } from "./objects.ts";

const CRDS = "customresourcedefinitions.apiextensions.k8s.io";
/** How long a failure that may pass goes unreported. */
const GRACE_MS = 2000;

export interface WatchEvent {
  readonly type: "crd" | "object" | "status";
  readonly event: "add" | "update" | "change" | "remove" | "delete" | "synced" | "error";
  /** The CRD's name. */
  readonly resource: string;
  readonly apiVersion?: string;
  readonly versions?: readonly string[];
  readonly generation?: number | undefined;
  readonly namespace?: string | undefined;
  readonly name?: string;
  readonly initial?: boolean | undefined;
  readonly count?: number;
  readonly message?: string;
}

type Synced = Pick<WatchEvent, "apiVersion" | "count">;
type Emit = (event: WatchEvent) => void;

/** Whether a failure that began at `since` is not worth a line, or not yet. */
function isRoutine(error: Error, since: Date): boolean {
  // After an expired watch, a fresh list follows.
  if (hasCode(error, "GONE")) return true;
  const isRecent = Date.now() - since.getTime() < GRACE_MS;
  return isRecent && (mayPass(error) || hasCode(error, "CONNECTION_FAILED"));
}

/** A status listener that tells of each lasting failure once, and of each sync or recovery. */
function statusReporter(
  resource: string,
  synced: () => Synced,
  emit: Emit,
  isToldElsewhere: (error: Error) => boolean = () => false,
): (status: InformerStatus) => void {
  /** What was reported last: "synced", or the code of a failure. */
  let reported: string | undefined;
  return ({ state, error, since }) => {
    if (state === "live") {
      if (reported !== "synced") emit({ type: "status", event: "synced", resource, ...synced() });
      reported = "synced";
    } else if (error) {
      if (isRoutine(error, since) || isToldElsewhere(error)) return;
      const code = (error as { code?: string }).code ?? error.name;
      if (reported !== code) emit({ type: "status", event: "error", resource, message: messageOf(error) });
      reported = code;
    } else if (state === "syncing") {
      reported = undefined;
    }
  };
}

/** The informer on one custom resource. */
class Followed {
  readonly #target: Target;
  readonly #emit: Emit;
  readonly #informer = new Informer<KubeObject>(undefined, { onError: () => {} });
  /** The objects whose add has been told, and not their delete. */
  readonly #keys = new Set<string>();
  #resource: ServedResource;

  constructor(target: Target, resource: ServedResource, emit: Emit) {
    this.#target = target;
    this.#emit = emit;
    this.#resource = resource;
    const informer = this.#informer;
    informer.subscribe(({ type, key, object, previous, initial }) => {
      // A move to another version changes an object's apiVersion, and nothing else.
      if (previous?.metadata !== object.metadata) this.#tell(type, key, initial);
    });
    const synced = (): Synced => ({
      apiVersion: this.#resource.apiVersion,
      count: informer.size,
    });
    // When the whole server is away, one line about the CRDs says so.
    const isOutage = (error: Error): boolean =>
      hasCode(error, "CONNECTION_FAILED") && target.crds.status.error !== undefined;
    informer.onStatus(statusReporter(resource.name, synced, emit, isOutage));
    informer.setSource(objectsOf(target, resource));
  }

  #tell(event: "add" | "update" | "delete", key: string, initial?: boolean): void {
    if (event === "delete") this.#keys.delete(key);
    else this.#keys.add(key);
    const { name: resource, apiVersion } = this.#resource;
    this.#emit({ type: "object", event, resource, apiVersion, ...splitKey(key), initial });
  }

  /** The store stays, so a move to another version shows no object as added or deleted. */
  update(resource: ServedResource): void {
    const moved = resource.apiVersion !== this.#resource.apiVersion;
    this.#resource = resource;
    if (moved) this.#informer.setSource(objectsOf(this.#target, resource));
  }

  end(): void {
    void this.#informer.stop();
    const { name, uid } = this.#resource;
    const crdWasDeleted = this.#target.crds.get(name)?.metadata.uid !== uid;
    if (!crdWasDeleted) return;
    // Its objects were deleted before it, but their watch may not have heard of that yet.
    for (const key of this.#keys) this.#tell("delete", key);
  }
}

/** Keeps an informer on every matching resource and tells what happens, until the client is closed. */
export function follow(target: Target, emit: Emit): void {
  const { crds, filter } = target;
  const followed = new Map<string, Followed>();

  const synced = (): Synced => ({
    apiVersion: `apiextensions.k8s.io/${crds.version}`,
    count: crds.size,
  });
  const report = statusReporter(CRDS, synced, emit);
  report(crds.status);
  crds.onStatus(report);

  crds.subscribe(({ key, object, previous }) => {
    const { generation } = object.metadata;
    if (previous && previous.metadata.generation !== generation && followed.has(key))
      emit({ type: "crd", event: "update", resource: key, generation });
  });
  crds.served.subscribe((event) => {
    const { resource } = event;
    const { name, apiVersion, versions } = resource;
    const about = { resource: name, apiVersion, versions };
    const known = followed.get(name);
    if (event.type === "remove" || !filter(resource)) {
      if (!known) return;
      known.end();
      followed.delete(name);
      emit({ type: "crd", event: "remove", ...about });
    } else if (known) {
      emit({ type: "crd", event: "change", ...about });
      known.update(resource);
    } else {
      const isInitial = event.type === "add" && event.initial;
      emit({ type: "crd", event: "add", ...about, ...(isInitial && { initial: true }) });
      followed.set(name, new Followed(target, resource, emit));
    }
  });
}
