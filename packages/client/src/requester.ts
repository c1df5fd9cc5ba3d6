import type { Discovery } from "./discovery.ts";
import type { QueryParameters } from "./paths.ts";
import type { StatusReader } from "./transport/api-error-of.ts";
import type { ByteStream } from "./transport/byte-stream.ts";

export interface RequestOptions {
  readonly method?: string | undefined;
  readonly query?: QueryParameters | undefined;
  /** A string is sent as it is, anything else as JSON. */
  readonly body?: unknown;
  readonly contentType?: string | undefined;
  readonly accept?: string | undefined;
  readonly signal?: AbortSignal | undefined;
  /** How long the server may send nothing. The default is 75 s. */
  readonly quietMs?: number | undefined;
  /** Whether to wait and repeat, up to ten times, when the server asks for that with Retry-After. The default is true. */
  readonly retry?: boolean | undefined;
  /** Fail if a credential plugin or callback takes longer than `deadLinkMs`. The default is to wait, as for a login. */
  readonly limitCredentialsWait?: boolean | undefined;
  /** Whether the server may compress a long answer. The default is true. */
  readonly compress?: boolean | undefined;
  /** @internal Reads a refusal that is in the other encoding that `accept` allows. */
  readonly readStatus?: StatusReader | undefined;
  /** What to call the request in an error: it completes "Cannot …". */
  readonly action?: string | undefined;
}

/** What a resource needs of its client. */
export interface Requester {
  readonly discovery: Discovery;
  request<T = unknown>(path: string, options?: RequestOptions): Promise<T>;
  text(path: string, options?: RequestOptions): Promise<string>;
  stream(path: string, options?: RequestOptions): Promise<ByteStream>;
}
