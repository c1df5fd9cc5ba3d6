import type { Attributes, CloudEvent, DropError } from "../protocol/event.ts";

/** Who is connecting. An agent's id is free; a source's id and a cluster's name are part of the addresses. */
export type Endpoint =
  | { readonly role: "agent"; readonly id: string; readonly cluster: string }
  /** A passive source listens beside the active ones, and must take no event away from them. */
  | { readonly role: "source"; readonly id: string; readonly passive: boolean };

export interface Listener {
  event(event: CloudEvent): void;
  /** A message came that is no event, or not one for the address that it came by. */
  refused(error: DropError, attributes?: Attributes): void;
}

/** One connection. It ends when the signal given to `connect` aborts, or by itself. */
export interface Connection {
  /** Resolves when the broker has the event. Rejects with a DropError if it can never be sent. */
  send(event: CloudEvent): Promise<void>;
  /** Resolves with the cause once the connection has ended. */
  readonly closed: Promise<Error>;
}

/**
 * Carries events between sources and agents. It may lose, repeat and reorder them, and need not reconnect.
 *
 * A source's event goes to the cluster in `clustername`, and an agent's to the source in `originalsource`. An empty
 * one means all.
 */
export interface Transport {
  readonly description: string;
  /** The one source that an agent can answer, if the transport is tied to one. */
  readonly source?: string | undefined;
  /** Whether a source can address all clusters at once. */
  readonly broadcasts: boolean;
  /** Throws if this endpoint could never connect. */
  check?(endpoint: Endpoint): void;
  /** Resolves once events for the endpoint reach the listener. */
  connect(endpoint: Endpoint, listener: Listener, signal: AbortSignal): Promise<Connection>;
}
