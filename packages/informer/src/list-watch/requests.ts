import { collectionPath, describeAction } from "@kubeloom/client/internal";
import type { ApiResource, ByteStream, Client, KubeObject, QueryParameters, ResolvedName } from "@kubeloom/client";
import type { ListBody, WatchBody } from "./bodies.ts";
import type { Codec } from "./codec.ts";
import type { CheckedSelection } from "./options.ts";

/** HTTP/1.1 has no pings, so there the end of each short watch is the proof that the link is alive. */
const HTTP1_WATCH_SECONDS = 8;
const HTTP1_QUIET_MS = 14_000;

const METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/** A response, and its decoder. */
export interface Opened<Body> {
  readonly stream: ByteStream;
  readonly body: Body;
}

/** The requests that follow one selection of one resource. */
export class Requests {
  /** How long a watch lasts at the least. */
  readonly watchSeconds: number;
  readonly #client: Client;
  readonly #codec: Codec;
  readonly #type: ResolvedName;
  readonly #selection: CheckedSelection;
  readonly #signal: AbortSignal;

  constructor(
    client: Client,
    codec: Codec,
    type: ResolvedName,
    selection: CheckedSelection,
    watchSeconds: number,
    signal: AbortSignal,
  ) {
    this.watchSeconds = watchSeconds;
    this.#client = client;
    this.#codec = codec;
    this.#type = type;
    this.#selection = selection;
    this.#signal = signal;
  }

  action(verb: "list" | "watch"): string {
    return describeAction(verb, this.#type, this.#selection.namespace);
  }

  get #path(): string {
    return collectionPath(this.#type, this.#selection.namespace);
  }

  /** False if discovery has said that the resource has no watch. */
  get mayWatch(): boolean {
    const { verbs } = this.#type as Partial<ApiResource>;
    return !verbs?.length || verbs.includes("watch");
  }

  authenticate(): Promise<void> {
    return this.#client.authenticate({ signal: this.#signal });
  }

  async hasPings(): Promise<boolean> {
    return (await this.#client.protocol({ signal: this.#signal })) === "h2";
  }

  /**
   * From 1.33 on, the server takes a plain list from its watch cache and encodes it as it sends, where later pages may
   * have to come from etcd. It keeps no such cache of events.
   */
  async sendsWholeListsCheaply(): Promise<boolean> {
    if (this.#type.resource === "events") return false;
    const minor = await this.#client.discovery.minorVersion({ signal: this.#signal });
    return minor !== undefined && minor >= 33;
  }

  /** A first page is a consistent read, since it names no resourceVersion. */
  async list(limit: number | undefined, token: string | undefined, compress: boolean): Promise<Opened<ListBody>> {
    const { labelSelector, fieldSelector } = this.#selection;
    const stream = await this.#client.stream(this.#path, {
      query: { labelSelector, fieldSelector, limit, continue: token },
      ...this.#codec.encodingOf("list"),
      compress,
      action: this.action("list"),
      signal: this.#signal,
      // Told to wait, a later page does, to keep the earlier ones. A first page fails, so that the status shows it.
      retry: token !== undefined,
    });
    return { stream, body: await this.#codec.listBody(stream) };
  }

  async watch(parameters: QueryParameters, giveUp?: AbortSignal): Promise<Opened<WatchBody>> {
    const { labelSelector, fieldSelector } = this.#selection;
    let timeoutSeconds = Math.ceil(this.watchSeconds * (1 + Math.random() / 2));
    let quietMs = timeoutSeconds * 1250 + 1000;
    if (!(await this.hasPings())) {
      timeoutSeconds = Math.min(timeoutSeconds, HTTP1_WATCH_SECONDS);
      quietMs = Math.min(quietMs, HTTP1_QUIET_MS);
    }
    const stream = await this.#client.stream(this.#path, {
      query: { watch: true, labelSelector, fieldSelector, allowWatchBookmarks: true, timeoutSeconds, ...parameters },
      ...this.#codec.encodingOf("watch"),
      action: this.action("watch"),
      signal: giveUp ? AbortSignal.any([this.#signal, giveUp]) : this.#signal,
      retry: false,
      quietMs,
      // Between two watches the status is live, so a long wait must end in a failure.
      limitCredentialsWait: true,
    });
    return { stream, body: await this.#codec.watchBody(stream, parameters.sendInitialEvents === true) };
  }

  /** The server's version now. The label selector would only make it scan; the field selector may be what RBAC allows. */
  async currentVersion(): Promise<string | undefined> {
    const list = await this.#client.request<KubeObject>(this.#path, {
      query: { fieldSelector: this.#selection.fieldSelector, limit: 1 },
      accept: METADATA_LIST,
      action: this.action("list"),
      signal: this.#signal,
      retry: false,
    });
    return list.metadata?.resourceVersion;
  }
}
