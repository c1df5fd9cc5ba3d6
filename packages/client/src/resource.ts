import type { Client } from "./client.ts";
import { ApiError, hasCode, KubeError, parseJson, type Status } from "./errors.ts";
import { encodeBody } from "./exact-integers.ts";
import { checkResourceName, type ResourceName } from "./kind.ts";
import { LineBuffer } from "./lines.ts";
import { nextPageToken } from "./paging.ts";
import { collectionPath, describeAction, pathSegment, type QueryParameters, type ResolvedName } from "./paths.ts";
import type * as Options from "./resource-options.ts";
import type { ObjectRef } from "./resource-options.ts";
import { retryOnConflict } from "./retry-on-conflict.ts";
import { edit, type Editable, type KubeObject } from "./wire.ts";

const PAGE_SIZE = 500;
const WATCH_SECONDS = 300;
const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
};

interface Target {
  readonly type: ResolvedName;
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  readonly path: string;
}

interface Page<T> {
  kind?: string;
  metadata: { resourceVersion: string; continue?: string };
  items: T[] | null;
}

function nameOf(ref: ObjectRef): { namespace?: string | undefined; name?: string | undefined } {
  if (typeof ref !== "string") return (ref as KubeObject).metadata ?? (ref as { name: string });
  const slash = ref.indexOf("/");
  return slash < 0 ? { name: ref } : { namespace: ref.slice(0, slash), name: ref.slice(slash + 1) };
}

/** Reads and writes one resource's objects. They travel as plain JSON, so no field is lost or renamed. */
export class Resource<T extends KubeObject> {
  readonly #client: Client;
  readonly #name: ResourceName;
  readonly #announce: (write: Options.Write) => void;

  /** @internal Use `client.resource()`. */
  constructor(client: Client, name: ResourceName, announce: (write: Options.Write) => void) {
    checkResourceName(name);
    this.#client = client;
    this.#name = name;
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
  async list({ namespace, labelSelector, fieldSelector, signal }: Options.ListOptions = {}): Promise<
    Options.ObjectList<T>
  > {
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
      for (let chunks; (chunks = await stream.read());) {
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
    return this.#write("create", "POST", target, this.#typed(object, target, options), options);
  }

  /** Replaces the object. If it carries a resourceVersion and that is out of date, rejects with CONFLICT. */
  async update(object: T, options: Options.WriteOptions = {}): Promise<T> {
    const target = await this.#target(object, options);
    return this.#write("update", "PUT", target, this.#typed(object, target, options), options);
  }

  /** Reads the object, lets `change` edit it, and writes it back; all again if another writer got in between. */
  modify(ref: ObjectRef, change: (draft: Editable<T>) => unknown, options: Options.WriteOptions = {}): Promise<T> {
    return retryOnConflict(
      async () => {
        const draft = edit(await this.get(ref, options));
        await change(draft);
        return this.update(draft as T, options);
      },
      { signal: options.signal },
    );
  }

  async patch(ref: ObjectRef, patch: object, options: Options.PatchOptions = {}): Promise<T> {
    const contentType = PATCH_TYPES[options.type ?? (Array.isArray(patch) ? "json" : "merge")];
    return this.#write("patch", "PATCH", await this.#target(ref, options), patch, options, contentType);
  }

  /** Server-side apply. `object` holds only the fields that this manager wants to own. */
  async apply(object: KubeObject | T | Readonly<Record<string, unknown>>, options: Options.ApplyOptions): Promise<T> {
    const target = await this.#target(object, options);
    // The server refuses an applied object that has managedFields.
    const metadata = { ...(object as KubeObject).metadata, managedFields: undefined };
    const body = this.#typed({ ...object, metadata }, target, {});
    return this.#write("apply", "PATCH", target, body, options, "application/apply-patch+yaml", {
      force: options.force,
    });
  }

  /** Rejects with NOT_FOUND if there is no such object, and with CONFLICT if a precondition fails. */
  async delete(ref: ObjectRef, options: Options.DeleteOptions = {}): Promise<void> {
    const { signal, dryRun, propagationPolicy, gracePeriodSeconds } = options;
    const { type, namespace, name, path } = await this.#target(ref, { signal });
    const preconditions = options.preconditions ?? { uid: (ref as KubeObject).metadata?.uid };
    const body = { preconditions, propagationPolicy, gracePeriodSeconds, dryRun: dryRun ? ["All"] : undefined };
    const action = describeAction("delete", type, namespace, name);
    const answer = await this.#client.request<KubeObject & Status>(path, { method: "DELETE", body, signal, action });
    const object = answer.kind === "Status" ? { metadata: { namespace, name, uid: answer.details?.uid } } : answer;
    if (!dryRun) this.#announce({ type, object, deleted: true });
  }

  async #target(ref: ObjectRef, { subresource, signal }: Options.GetOptions, collection = false): Promise<Target> {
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
    if (object.kind === "PartialObjectMetadata") {
      throw new KubeError("BAD_REQUEST", "A metadata-only object cannot be written whole. Use patch().");
    }
    return subresource && subresource !== "status"
      ? object
      : { apiVersion: type.apiVersion, kind: type.kind, ...object };
  }

  async #write(
    verb: string,
    method: string,
    { type, namespace, name, path }: Target,
    content: object,
    { signal, dryRun, fieldManager, fieldValidation, subresource }: Options.WriteOptions,
    contentType?: string,
    parameters?: QueryParameters,
  ): Promise<T> {
    const body = await encodeBody(content, method === "POST" ? undefined : () => this.#client.text(path, { signal }));
    const query = { dryRun: dryRun ? "All" : undefined, fieldManager, fieldValidation, ...parameters };
    const action = describeAction(verb, type, namespace, name);
    const stored = await this.#client.request<T>(path, { method, query, body, contentType, signal, action });
    const { uid, resourceVersion } = stored.metadata ?? {};
    if (!dryRun && resourceVersion) {
      const whole = !subresource || subresource === "status";
      this.#announce({
        type,
        object: whole ? stored : { metadata: { namespace, name, uid, resourceVersion } },
        deleted: false,
      });
    }
    return stored;
  }
}
