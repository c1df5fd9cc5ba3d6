import { checkResourceName, describeKind, hasCode, KubeError, sleep } from "@kubeloom/client";
import type { Client, Kind, KubeObject, Unstructured } from "@kubeloom/client";
import { ObjectDecoder } from "../json/object-decoder.ts";
import type { Change, Source } from "../source.ts";
import { Follower } from "./follower.ts";
import { checkSelection, type ListWatchOptions } from "./options.ts";
import { backoffMs, canResume } from "./recovery.ts";
import { Requests } from "./requests.ts";

/** A source that lists a resource and then watches it, and recovers from every failure by itself. */
export function listWatch<T extends KubeObject = Unstructured>(
  client: Client,
  name: Kind<T>,
  options: ListWatchOptions = {},
): Source<T> {
  checkResourceName(name);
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
      if (!selection.metadataOnly) [decoder.kind, decoder.apiVersion] = [name.kind, name.apiVersion];
      const follower = new Follower(decoder, options, signal);
      for (;;) {
        try {
          const type = await (options.resolver ?? client.discovery).resolve(name, { signal });
          yield* follower.follow(new Requests(client, type, selection, signal)) as AsyncGenerator<Change<T>[]>;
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
