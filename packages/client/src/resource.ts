import { isDeepStrictEqual } from "node:util";
import { splitKey } from "@kubeloom/indexer";
import { checkOptions, checkQuery } from "@kubeloom/indexer/internal";
import { ApiError, hasCode, type Status } from "./errors.ts";
import { encodeBody } from "./exact-integers.ts";
import { isObject, parseJson } from "./json.ts";
import { checkResourceName, type ResourceName } from "./kind.ts";
import { LineBuffer } from "./lines.ts";
import { refuseNamespacedOwners } from "./owner-scope.ts";
import { nextPageToken } from "./paging.ts";
import { collectionPath, describeAction, pathSegment, type ResolvedName } from "./paths.ts";
import type { Requester } from "./requester.ts";
import type * as Options from "./resource-options.ts";
import type { ObjectRef } from "./resource-options.ts";
import { retryOnConflict } from "./retry-on-conflict.ts";
import { refuseIgnoredStatus, requireSubresource } from "./subresources.ts";
import { edit, refusePartial, type Editable, type KubeObject, type WithWireNames } from "./wire.ts";
import type { ResourceWrite } from "./writes.ts";

const PAGE_SIZE = 500;
const WATCH_SECONDS = 300;
const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
};

/** Those of all calls on one object, so that one set of options can serve several. */
const OBJECT_OPTIONS = [
  "subresource",
  "dryRun",
  "fieldManager",
  "fieldValidation",
  "type",
  "force",
  "preconditions",
  "propagationPolicy",
  "gracePeriodSeconds",
];

interface Target {
  readonly type: ResolvedName;
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  readonly path: string;
}

/** How one verb is sent. */
interface Verb {
  readonly name: string;
  readonly method: string;
  readonly contentType?: string;
  readonly force?: boolean | undefined;
}

interface Page<T> {
  kind?: string;
  metadata: { resourceVersion: string; continue?: string };
  items: T[] | null;
}

function nameOf(ref: ObjectRef): { namespace?: string | undefined; name?: string | undefined } {
  if (typeof ref === "string") return splitKey(ref);
  if (!isObject(ref)) throw new TypeError('Name an object by its key, such as "default/name", or pass the object.');
  return (ref as KubeObject).metadata ?? (ref as { name: string });
}

/** What the answer to a write tells of its object. A subresource may answer with another kind, or with a Status. */
function writeOf({ type, namespace, name }: Target, answer: KubeObject, subresource?: string): ResourceWrite {
  const { uid, resourceVersion } = answer.metadata ?? {};
  const isWhole = !subresource || subresource === "status" || answer.kind === type.kind;
  const object = isWhole ? answer : { metadata: { namespace, name, uid, resourceVersion } };
  return { type, object, deleted: subresource === "eviction", subresource };
}

/** A write that was made on condition of one version, and is answered with another, has made that other. */
function hasMadeVersion(sent: KubeObject, answer: KubeObject): boolean {
  const condition = sent.metadata?.resourceVersion;
  return Boolean(condition) && condition !== answer.metadata?.resourceVersion;
}

function statusOf(object: object): unknown {
  return (object as { status?: unknown }).status;
}

function isCopyOf<T extends KubeObject>(object: T, value: unknown): value is T {
  const uid = object.metadata?.uid;
  return uid !== undefined && isObject(value) && (value as KubeObject).metadata?.uid === uid;
}

/** Reads and writes one resource's objects. They travel as plain JSON, so no field is lost or renamed. */
export class Resource<T extends KubeObject> {
  readonly #client: Requester;
  readonly #name: ResourceName;
  readonly #fieldValidation: Options.FieldValidation;
  readonly #announce: (write: ResourceWrite) => void;

  /** @internal Use `client.resource()`. */
  constructor(
    client: Requester,
    name: ResourceName,
    fieldValidation: Options.FieldValidation,
    announce: (write: ResourceWrite) => void,
  ) {
    checkResourceName(name);
    this.#client = client;
    this.#name = name;
    this.#fieldValidation = fieldValidation;
    this.#announce = announce;
  }

  /** Rejects with NOT_FOUND if there is no such object. */
  async get<Result = T>(ref: ObjectRef, options: Options.GetOptions = {}): Promise<NoInfer<Result>> {
    const { type, namespace, name, path } = await this.#target(ref, options);
    return this.#client.request(path, { signal: options.signal, action: describeAction("get", type, namespace, name) });
  }

  /** Like `get`, but undefined if there is no such object. */
  async find(ref: ObjectRef, options?: Options.CallOptions): Promise<T | undefined> {
    try {
      return await this.get(ref, options);
    } catch (error) {
      if (hasCode(error, "NOT_FOUND")) return undefined;
      throw error;
    }
  }

  /** One consistent snapshot, read in pages. */
  async list(options: Options.ListOptions = {}): Promise<Options.ObjectList<T>> {
    checkQuery(options);
    const { namespace, labelSelector, fieldSelector, signal } = options;
    const type = await this.#client.discovery.resolve(this.#name, { signal });
    const action = describeAction("list", type, namespace);
    const items: T[] = [];
    for (let token: string | undefined; ;) {
      const query = { labelSelector, fieldSelector, limit: PAGE_SIZE, continue: token };
      const page = await this.#client.request<Page<T>>(collectionPath(type, namespace), { query, signal, action });
      const kind = type.kind ?? page.kind?.replace(/List$/, "");
      for (const item of page.items ?? [])
        items.push(item.kind ? item : { kind, apiVersion: type.apiVersion, ...item });
      token = nextPageToken(page.metadata.continue, token);
      if (!token) return { items, metadata: { resourceVersion: page.metadata.resourceVersion } };
    }
  }

  /** One watch request, which the server ends after five minutes. To follow a resource for good, use an informer. */
  async *watch(options: Options.WatchOptions = {}): AsyncGenerator<Options.WatchEvent<T>, void> {
    checkQuery(options, ["resourceVersion"]);
    const { namespace, labelSelector, fieldSelector, resourceVersion, signal } = options;
    const type = await this.#client.discovery.resolve(this.#name, { signal });
    const action = describeAction("watch", type, namespace);
    const query = { watch: true, labelSelector, fieldSelector, resourceVersion, timeoutSeconds: WATCH_SECONDS };
    const stream = await this.#client.stream(collectionPath(type, namespace), {
      query,
      signal,
      action,
      quietMs: WATCH_SECONDS * 1300,
    });
    try {
      const lines = new LineBuffer();
      for (let chunks = await stream.read(); chunks; chunks = await stream.read()) {
        for (const line of Buffer.concat(lines.push(chunks)).toString().split("\n")) {
          if (!line.trim()) continue;
          const event = parseJson<Options.WatchEvent<T> | { type: "ERROR"; object: Status }>(line, "A watch event");
          if (event.type === "ERROR") throw new ApiError(action, event.object);
          yield event;
        }
      }
    } finally {
      stream.close();
    }
  }

  /** With `subresource`, posts to that subresource of the object that the body's metadata names. */
  async create(object: T, options: Options.WriteOptions = {}): Promise<T> {
    const target = await this.#target({ metadata: object.metadata ?? {} }, options, !options.subresource);
    return this.#write({ name: "create", method: "POST" }, target, this.#typed(object, target, options), options);
  }

  /** Replaces the object. If it carries a resourceVersion and that is out of date, rejects with CONFLICT. */
  async update(object: T, options: Options.WriteOptions = {}): Promise<T> {
    const target = await this.#target(object, options);
    return this.#write({ name: "update", method: "PUT" }, target, this.#typed(object, target, options), options);
  }

  /**
   * Reads the object, lets `change` edit it or return an edited copy, and writes it back; all again if another writer got
   * in between.
   */
  modify(ref: ObjectRef, change: (draft: Editable<T>) => unknown, options: Options.WriteOptions = {}): Promise<T> {
    return retryOnConflict(
      async () => {
        const stored = await this.get(ref, options);
        const draft = edit(stored);
        const returned = await change(draft);
        const changed = isCopyOf(stored, returned) ? returned : (draft as T);
        if (!isDeepStrictEqual(statusOf(stored), statusOf(changed))) await this.#refuseLostStatus(options);
        return this.update(changed, options);
      },
      { signal: options.signal },
    );
  }

  async patch<Body extends object>(
    ref: ObjectRef,
    patch: Body & WithWireNames<Body>,
    options: Options.PatchOptions = {},
  ): Promise<T> {
    const target = await this.#target(ref, options);
    const contentType = PATCH_TYPES[options.type ?? (Array.isArray(patch) ? "json" : "merge")];
    if (!contentType) throw new TypeError(`A patch's type is one of ${Object.keys(PATCH_TYPES).join(", ")}.`);
    refusePartial(patch);
    if (statusOf(patch) !== undefined) await this.#refuseLostStatus(options);
    return this.#write({ name: "patch", method: "PATCH", contentType }, target, patch, options);
  }

  /** Server-side apply. `object` holds only the fields that this manager wants to own. */
  async apply<Body extends KubeObject | Readonly<Record<string, unknown>>>(
    object: T | (Body & WithWireNames<Body>),
    options: Options.ApplyOptions,
  ): Promise<T> {
    const given = object as KubeObject;
    const target = await this.#target(given, options);
    // The server refuses an applied object that has managedFields.
    const metadata = { ...given.metadata, managedFields: undefined };
    const body = this.#typed({ ...given, metadata }, target, {});
    const verb = { name: "apply", method: "PATCH", contentType: "application/apply-patch+yaml", force: options.force };
    return this.#write(verb, target, body, options);
  }

  /** Rejects with NOT_FOUND if there is no such object, and with CONFLICT if a precondition fails. */
  async delete(ref: ObjectRef, options: Options.DeleteOptions = {}): Promise<void> {
    const { signal, dryRun, propagationPolicy, gracePeriodSeconds } = options;
    const { type, namespace, name, path } = await this.#target(ref, options);
    const preconditions = options.preconditions ?? { uid: (ref as KubeObject).metadata?.uid };
    const body = { preconditions, propagationPolicy, gracePeriodSeconds, dryRun: dryRun ? ["All"] : undefined };
    const action = describeAction("delete", type, namespace, name);
    const answer = await this.#client.request<KubeObject & Status>(path, { method: "DELETE", body, signal, action });
    const object = answer.kind === "Status" ? { metadata: { namespace, name, uid: answer.details?.uid } } : answer;
    if (!dryRun) this.#announce({ type, object, deleted: true });
  }

  async #target(ref: ObjectRef, options: Options.GetOptions, collection = false): Promise<Target> {
    if (!isObject(options as unknown))
      throw new TypeError('Expected an object of options. A namespace belongs in the key, as in "default/name".');
    checkOptions(options, OBJECT_OPTIONS);
    const { subresource, signal } = options;
    const type = await this.#client.discovery.resolve(this.#name, { signal });
    const { namespace, name } = nameOf(ref);
    if (type.namespaced && !namespace) {
      throw new TypeError(
        `${type.resource} live in namespaces: give metadata.namespace, or a key such as "default/${name ?? "name"}".`,
      );
    }
    if (!type.namespaced && namespace && typeof ref === "string") {
      throw new TypeError(`"${ref}" is not a valid name: ${type.resource} have no namespace.`);
    }
    let path = collectionPath(type, namespace);
    if (!collection) path += `/${pathSegment(name)}`;
    if (subresource) path += `/${pathSegment(subresource, "subresource")}`;
    return { type, namespace: type.namespaced ? namespace : undefined, name, path };
  }

  #typed(object: KubeObject, { type }: Target, { subresource }: Options.GetOptions): KubeObject {
    refusePartial(object);
    return subresource && subresource !== "status"
      ? object
      : { apiVersion: type.apiVersion, kind: type.kind, ...object };
  }

  async #write(verb: Verb, target: Target, content: object, options: Options.WriteOptions): Promise<T> {
    const { method, contentType, force } = verb;
    const { type, namespace, name, path } = target;
    const { signal, dryRun, fieldManager, fieldValidation = this.#fieldValidation, subresource } = options;
    const isNew = method === "POST";
    if (!type.namespaced && !subresource) {
      const readStored = async (): Promise<T | undefined> => (isNew ? undefined : this.find(name!, { signal }));
      await refuseNamespacedOwners(this.#client, content, readStored, signal);
    }
    const body = await encodeBody(content, isNew ? undefined : () => this.#client.text(path, { signal }));
    const query = { dryRun: dryRun ? "All" : undefined, fieldManager, fieldValidation, force };
    const action = describeAction(verb.name, type, namespace, name);
    let answer;
    try {
      answer = await this.#client.request<T>(path, { method, query, body, contentType, signal, action });
    } catch (error) {
      if (subresource && hasCode(error, "NOT_FOUND"))
        await requireSubresource(this.#client, type, subresource, action, signal);
      throw error;
    }
    const sent = isNew || hasMadeVersion(content, answer) ? undefined : content;
    if (!dryRun) this.#announce({ ...writeOf(target, answer, subresource), sent });
    return answer;
  }

  async #refuseLostStatus(options: Options.WriteOptions): Promise<void> {
    const { subresource, fieldValidation = this.#fieldValidation, signal } = options;
    if (!subresource && fieldValidation === "Strict") await refuseIgnoredStatus(this.#client, this.#name, signal);
  }
}
