import { hasCode, KubeError } from "@kubeloom/client";
import { backoffMs, checkResourceName, describeKind, sleep, type JsonObject } from "@kubeloom/client/internal";
import type { Client, Kind, KubeObject, ResourceName, Unstructured } from "@kubeloom/client";
import { ObjectDecoder } from "../json/object-decoder.ts";
import type { Change, Source } from "../source.ts";
import { Follower } from "./follower.ts";
import { checkSelection, type ListWatchOptions } from "./options.ts";
import { canResume } from "./recovery.ts";
import { Requests } from "./requests.ts";

export function checkClient(client: Client): void {
  if (typeof client?.stream !== "function") throw new TypeError("Expected a Client, as from `await connect()`.");
}

/** Undefined if the resource was named without its kind, and discovery does not tell. */
async function realTypeOf(
  { discovery }: Client,
  type: ResourceName,
  signal: AbortSignal,
): Promise<JsonObject | undefined> {
  const kind = type.kind ?? (discovery.known(type) ?? (await discovery.describe(type, { signal })))?.kind;
  return kind ? Object.freeze({ apiVersion: type.apiVersion, kind }) : undefined;
}

/** A source that lists a resource and then watches it, and recovers from every failure by itself. */
export function listWatch<T extends KubeObject = Unstructured>(
  client: Client,
  name: Kind<T>,
  options: ListWatchOptions = {},
): Source<T> {
  checkClient(client);
  checkResourceName(name);
  if (typeof options !== "object") throw new TypeError("Expected options such as { namespace, labelSelector }.");
  const selection = checkSelection(options);
  if (![undefined, "keep", "drop"].includes(options.managedFields)) {
    throw new TypeError(`managedFields must be "keep" or "drop", not ${JSON.stringify(options.managedFields)}.`);
  }
  const { namespace, labelSelector, fieldSelector } = selection;
  const limits = [namespace && `namespace ${namespace}`, labelSelector, fieldSelector].filter(Boolean).join(", ");

  return {
    description: describeKind(name) + (limits ? ` (${limits})` : ""),
    closed: client.closed,
    async *changes({ signal, cache }): AsyncGenerator<readonly Change<T>[]> {
      const decoder = new ObjectDecoder(cache, options.managedFields === "drop");
      if (!selection.metadataOnly) {
        decoder.kind = name.kind;
        decoder.apiVersion = name.apiVersion;
      }
      const follower = new Follower(decoder, options, signal);
      for (;;) {
        try {
          const type = await (options.resolver ?? client.discovery).resolve(name, { signal, retry: false });
          if (selection.metadataOnly) decoder.realType ??= await realTypeOf(client, type, signal);
          const requests = new Requests(client, type, selection, options.watchTimeoutSeconds ?? 120, signal);
          yield* follower.follow(requests) as AsyncGenerator<Change<T>[]>;
        } catch (thrown) {
          if (signal.aborted) return;
          let error = thrown as Error;
          if (!canResume(error)) follower.version = undefined;
          if (hasCode(error, "NOT_FOUND")) {
            client.discovery.forget(name.apiVersion);
            const absent = `The server does not serve ${describeKind(name)}: the kind is absent.`;
            error = new KubeError("UNKNOWN_KIND", absent, { cause: error });
          }
          yield [{ type: "interrupted", error }];
          const wasted = follower.version === undefined ? follower.fruitlessSnapshots : 0;
          await sleep(backoffMs(Math.max(++follower.failures, wasted), error), signal);
        }
      }
    },
  };
}
