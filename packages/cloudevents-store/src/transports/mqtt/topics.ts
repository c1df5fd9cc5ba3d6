import { KubeError } from "@kubeloom/client";
import { DropError, type CloudEvent } from "../../protocol/event.ts";
import { fields, matching, type Shape } from "../../shape.ts";
import type { Endpoint } from "../transport.ts";

export interface Topics {
  /** Such as `sources/source1/clusters/+/sourceevents`. */
  readonly sourceEvents: string;
  /** Such as `sources/source1/clusters/+/agentevents`. */
  readonly agentEvents: string;
  /** Such as `sources/+/sourcebroadcast`. Without it, a source asks each cluster on its own. */
  readonly sourceBroadcast?: string | undefined;
  /** Such as `clusters/+/agentbroadcast`. Without it, an agent asks on `agentEvents`. */
  readonly agentBroadcast?: string | undefined;
}

const SHARE = /^\$share\/[a-z0-9-]+\//;
const ID = /^[a-z0-9-]+$/;

/** Topics like this example, whose levels are by turns a word and an id or `+`. Only the last word is fixed. */
function topic(example: string): Shape<string> {
  const levels = example.split("/");
  const last = levels.pop()!;
  const leading = levels.map((_, at) => (at % 2 === 0 ? "[a-z]+" : "([a-z0-9-]+|\\+)"));
  const pattern = `(\\$share/[a-z0-9-]+/)?${[...leading, last].join("/")}`;
  return matching(new RegExp(`^(${pattern})?$`), `of the form ${example}`);
}

export const topicsShape = fields(
  {
    sourceEvents: topic("sources/SOURCE/clusters/+/sourceevents"),
    agentEvents: topic("sources/SOURCE/clusters/+/agentevents"),
    sourceBroadcast: topic("sources/+/sourcebroadcast"),
    agentBroadcast: topic("clusters/+/agentbroadcast"),
  },
  ["sourceEvents", "agentEvents"],
);

function unshared(filter: string): string {
  return filter.replace(SHARE, "");
}

/** Puts ids in place of the wildcards, by position. An id that is left out leaves its wildcard. */
function fill(filter: string, ...ids: readonly (string | undefined)[]): string {
  const parts = unshared(filter).split("/");
  for (const [at, id] of ids.entries()) {
    // Every second level is an id.
    const level = 2 * at + 1;
    if (id === undefined || parts[level] !== "+") continue;
    if (!/^[^\s\p{Cc}/+#]+$/u.test(id))
      throw new DropError("misaddressed", "Its source or cluster cannot be part of a topic.");
    parts[level] = id;
  }
  return parts.join("/");
}

/** The source that the topics are tied to, if they are. */
export function sourceOf({ agentEvents }: Topics): string | undefined {
  const source = unshared(agentEvents).split("/")[1];
  return source === "+" ? undefined : source;
}

export function checkEndpoint(topics: Topics, endpoint: Endpoint): void {
  const problem = (text: string): KubeError => new KubeError("BAD_CONFIG", text);
  const source = sourceOf(topics);
  if (endpoint.role === "source") {
    if (source !== endpoint.id)
      throw problem(`topics.agentEvents must name the source "${endpoint.id}", and not "${source ?? "+"}".`);
  } else if (!ID.test(endpoint.cluster)) {
    throw problem(`The cluster name "${endpoint.cluster}" must be lower-case letters, digits and dashes.`);
  } else if (!source && !topics.agentBroadcast) {
    throw problem("topics.agentEvents must name a source, unless there is a topics.agentBroadcast.");
  }
}

export function subscriptions(topics: Topics, endpoint: Endpoint): string[] {
  if (endpoint.role === "source")
    return endpoint.passive
      ? [unshared(topics.agentEvents)]
      : [topics.agentEvents, topics.agentBroadcast ?? ""].filter(Boolean);
  const share = SHARE.exec(topics.sourceEvents)?.[0] ?? "";
  return [share + fill(topics.sourceEvents, undefined, endpoint.cluster), topics.sourceBroadcast ?? ""].filter(Boolean);
}

export function topicFor(topics: Topics, endpoint: Endpoint, { attributes }: CloudEvent): string {
  const { clustername = "", originalsource = "" } = attributes;
  if (endpoint.role === "source")
    return !clustername && topics.sourceBroadcast
      ? fill(topics.sourceBroadcast, endpoint.id)
      : fill(topics.sourceEvents, endpoint.id, clustername);
  return !originalsource && topics.agentBroadcast
    ? fill(topics.agentBroadcast, endpoint.cluster)
    : fill(topics.agentEvents, originalsource, endpoint.cluster);
}

/**
 * The cluster or source that a topic shows to have sent a message, where the filter left that open. A broker's access
 * rules are about topics, so an event must not claim to be from another.
 */
export function senderOf(topics: Topics, received: string): { attribute: string; value: string } | undefined {
  const parts = received.split("/");
  const last = parts.at(-1) ?? "";
  const filter = {
    sourceevents: topics.sourceEvents,
    agentevents: topics.agentEvents,
    sourcebroadcast: topics.sourceBroadcast,
    agentbroadcast: topics.agentBroadcast,
  }[last];
  // The sender is the first id of a topic, except that an agent's events name the source first.
  const at = last === "agentevents" ? 3 : 1;
  if (!filter || unshared(filter).split("/")[at] !== "+") return undefined;
  return { attribute: last.startsWith("agent") ? "clustername" : "source", value: parts[at] ?? "" };
}
