import { KubeError } from "@kubeloom/client";
import { onAbort } from "@kubeloom/client/internal";
import type { CloudEvent } from "../protocol/event.ts";
import type { Connection, Endpoint, Listener, Transport } from "./transport.ts";

interface Member {
  readonly endpoint: Endpoint;
  readonly listener: Listener;
  close(cause: Error): void;
}

/** Joins sources and agents within one process. Give the same one to each. */
export class InProcessTransport implements Transport {
  readonly description = "an in-process broker";
  readonly broadcasts = true;
  /** By cluster, or by source id. */
  readonly #members = { agent: new Map<string, Set<Member>>(), source: new Map<string, Set<Member>>() };

  async connect(endpoint: Endpoint, listener: Listener, signal: AbortSignal): Promise<Connection> {
    const address = endpoint.role === "agent" ? endpoint.cluster : endpoint.id;
    const group = this.#members[endpoint.role];
    const peers = group.get(address) ?? new Set();
    const { promise: closed, resolve } = Promise.withResolvers<Error>();
    const member: Member = {
      endpoint,
      listener,
      close(cause) {
        const wasConnected = peers.delete(member);
        if (wasConnected && peers.size === 0) group.delete(address);
        resolve(cause);
      },
    };
    peers.add(member);
    group.set(address, peers);
    const unlisten = onAbort(signal, () => member.close(new KubeError("CLOSED", "The connection was closed.")));
    void closed.then(unlisten);
    return {
      closed,
      send: async (event) => {
        if (!peers.has(member)) throw await closed;
        // The sender finishes what it is doing first, as it would with a real broker.
        await Promise.resolve();
        this.#deliver(endpoint, event);
      },
    };
  }

  #deliver(from: Endpoint, event: CloudEvent): void {
    const { clustername, originalsource } = event.attributes;
    const group = from.role === "agent" ? this.#members.source : this.#members.agent;
    const address = from.role === "agent" ? originalsource : clustername;
    const addressed = address ? [group.get(address) ?? []] : group.values();
    for (const members of addressed) {
      for (const { listener } of members) listener.event(event);
    }
  }

  /** Cuts the connections that match, or all. Their owners connect again. */
  disconnect(matches: (endpoint: Endpoint) => boolean = () => true): void {
    for (const members of [...this.#members.agent.values(), ...this.#members.source.values()])
      for (const member of members)
        if (matches(member.endpoint)) member.close(new KubeError("CONNECTION_FAILED", "The connection was cut."));
  }
}
