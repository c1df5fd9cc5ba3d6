import { hash } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { BlockList, isIPv6 } from "node:net";
import type { Client } from "@kubeloom/client";
import { HttpError } from "./respond.ts";

const REMEMBER_MS = 10_000;
const MAX_REMEMBERED = 1000;
const ATTRIBUTES = { verb: "get", group: "search.karmada.io", version: "v1alpha1", resource: "search", name: "cache" };

const loopback = new BlockList();
loopback.addSubnet("127.0.0.0", 8);
loopback.addAddress("::1", "ipv6");

export function isLoopback(host: string): boolean {
  return host === "localhost" || loopback.check(host, isIPv6(host) ? "ipv6" : "ipv4");
}

/** Without it, any web page could read the fleet by pointing a name of its own at 127.0.0.1. */
export function checkHost({ headers }: IncomingMessage): void {
  const [, bracketed, plain] = /^(?:\[(.+)\]|([^:]+))(?::\d+)?$/.exec(headers.host ?? "") ?? [];
  if (!isLoopback((bracketed ?? plain ?? "").toLowerCase()))
    throw new HttpError(403, "The Host header must name a loopback address or localhost.");
}

interface User {
  readonly username: string;
  readonly uid?: string;
  readonly groups?: readonly string[];
  readonly extra?: object;
}

/** Asks the hub who each caller is, and whether they may search. */
export class Gate {
  readonly #hub: Client;
  readonly #verdicts = new Map<string, { readonly until: number; readonly verdict: Promise<void> }>();

  constructor(hub: Client) {
    this.#hub = hub;
  }

  /** Rejects with an HttpError unless the caller may. */
  async admit({ headers }: IncomingMessage): Promise<void> {
    const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
    if (!token) throw new HttpError(401, "A bearer token that the hub accepts is needed.");
    const id = hash("sha256", token);
    const known = this.#verdicts.get(id);
    if (known && known.until >= performance.now()) return known.verdict;
    const verdict = this.#review(token);
    this.#remember(id, verdict);
    return verdict;
  }

  #remember(id: string, verdict: Promise<void>): void {
    // Deleted first, so that the map stays in order of age.
    this.#verdicts.delete(id);
    this.#verdicts.set(id, { until: performance.now() + REMEMBER_MS, verdict });
    if (this.#verdicts.size <= MAX_REMEMBERED) return;
    const [oldest] = this.#verdicts.keys();
    this.#verdicts.delete(oldest!);
  }

  async #ask<Status>(path: string, spec: object): Promise<Status> {
    try {
      const review = await this.#hub.request<{ status: Status }>(path, {
        method: "POST",
        body: { spec },
        quietMs: 10_000,
      });
      return review.status;
    } catch (cause) {
      throw new HttpError(503, "The hub cannot check your rights now.", { cause });
    }
  }

  async #review(token: string): Promise<void> {
    const { authenticated, user } = await this.#ask<{ authenticated?: boolean; user: User }>(
      "/apis/authentication.k8s.io/v1/tokenreviews",
      { token },
    );
    if (!authenticated) throw new HttpError(401, "The hub does not accept this token.");
    const { username, uid, groups, extra } = user;
    const { allowed } = await this.#ask<{ allowed: boolean }>("/apis/authorization.k8s.io/v1/subjectaccessreviews", {
      user: username,
      uid,
      groups,
      extra,
      resourceAttributes: ATTRIBUTES,
    });
    if (!allowed)
      throw new HttpError(403, `User "${username}" cannot get resource "search" in API group "search.karmada.io".`);
  }
}
