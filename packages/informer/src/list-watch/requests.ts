import { collectionPath, describeAction } from "@kubeloom/client/internal";
import type { ApiResource, ByteStream, Client, KubeObject, QueryParameters, ResolvedName } from "@kubeloom/client";
import type { CheckedSelection } from "./options.ts";

/** HTTP/1.1 has no pings, so there the end of each short watch is the proof that the link is alive. */
const HTTP1_WATCH_SECONDS = 8;
const HTTP1_QUIET_MS = 14_000;

function metadataAs(kind: string): string {
  return `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;
}

/** The requests that follow one selection of one resource. */
export class Requests {
  /** How long a watch lasts at the least. */
  readonly watchSeconds: number;
  readonly #client: Client;
  readonly #type: ResolvedName;
  readonly #selection: CheckedSelection;
  readonly #signal: AbortSignal;

  constructor(
    client: Client,
    type: ResolvedName,
    selection: CheckedSelection,
    watchSeconds: number,
    signal: AbortSignal,
  ) {
    this.watchSeconds = watchSeconds;
    this.#client = client;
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

  /** A first page is a consistent read, since it names no resourceVersion. */
  list(limit: number | undefined, token: string | undefined): Promise<ByteStream> {
    const { labelSelector, fieldSelector, metadataOnly } = this.#selection;
    return this.#client.stream(this.#path, {
      query: { labelSelector, fieldSelector, limit, continue: token },
      accept: metadataOnly ? metadataAs("PartialObjectMetadataList") : undefined,
      action: this.action("list"),
      signal: this.#signal,
      // Told to wait, a later page does, to keep the earlier ones. A first page fails, so that the status shows it.
      retry: token !== undefined,
    });
  }

  async watch(parameters: QueryParameters, giveUp?: AbortSignal): Promise<ByteStream> {
    const { labelSelector, fieldSelector, metadataOnly } = this.#selection;
    let timeoutSeconds = Math.ceil(this.watchSeconds * (1 + Math.random() / 2));
    let quietMs = timeoutSeconds * 1250 + 1000;
    if (!(await this.hasPings())) {
      timeoutSeconds = Math.min(timeoutSeconds, HTTP1_WATCH_SECONDS);
      quietMs = Math.min(quietMs, HTTP1_QUIET_MS);
    }
    return this.#client.stream(this.#path, {
      query: { watch: true, labelSelector, fieldSelector, allowWatchBookmarks: true, timeoutSeconds, ...parameters },
      accept: metadataOnly ? metadataAs("PartialObjectMetadata") : undefined,
      action: this.action("watch"),
      signal: giveUp ? AbortSignal.any([this.#signal, giveUp]) : this.#signal,
      retry: false,
      quietMs,
      // Between two watches the status is live, so a long wait must end in a failure.
      limitCredentialsWait: true,
    });
  }

  /** The server's version now. The label selector would only make it scan; the field selector may be what RBAC allows. */
  async currentVersion(): Promise<string | undefined> {
    const list = await this.#client.request<KubeObject>(this.#path, {
      query: { fieldSelector: this.#selection.fieldSelector, limit: 1 },
      accept: metadataAs("PartialObjectMetadataList"),
      action: this.action("list"),
      signal: this.#signal,
      retry: false,
    });
    return list.metadata?.resourceVersion;
  }
}
