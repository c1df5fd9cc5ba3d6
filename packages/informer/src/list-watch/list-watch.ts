import { hasCode, KubeError } from "@kubeloom/client";
import { backoffMs, checkResourceName, describeKind, sleep } from "@kubeloom/client/internal";
import type { Client, Kind, KubeObject, ResourceName, Unstructured } from "@kubeloom/client";
import type { Change, Source } from "../source.ts";
import { Codec } from "./codec.ts";
import { Follower } from "./follower.ts";
import { checkSelection, type ListWatchOptions, type Trimming } from "./options.ts";
import { canResume } from "./recovery.ts";
import { Requests } from "./requests.ts";
import { Shape } from "./shape.ts";

export function checkClient(client: Client): void {
  if (typeof client?.stream !== "function") throw new TypeError("Expected a Client, as from `await connect()`.");
}

/** A resource may have been named without its kind, and discovery may not tell. */
async function learnRealType(
  shape: Shape,
  { discovery }: Client,
  type: ResourceName,
  signal: AbortSignal,
): Promise<void> {
  if (shape.marker?.kind) return;
  const kind = type.kind ?? (discovery.known(type) ?? (await discovery.describe(type, { signal })))?.kind;
  if (kind) shape.setRealType(type.apiVersion, kind);
}

/** A source that lists a resource and then watches it, and recovers from every failure by itself. */
export function listWatch<T extends KubeObject = Unstructured>(
  client: Client,
  name: Kind<T>,
  options: ListWatchOptions & Trimming = {},
): Source<T> {
  checkClient(client);
  checkResourceName(name);
  if (typeof options !== "object") throw new TypeError("Expected options such as { namespace, labelSelector }.");
  const selection = checkSelection(options);
  const { metadataOnly = false } = selection;
  const shape = new Shape(options);
  if (!metadataOnly) {
    shape.kind = name.kind;
    shape.apiVersion = name.apiVersion;
  }
  const { namespace, labelSelector, fieldSelector } = selection;
  const limits = [namespace && `namespace ${namespace}`, labelSelector, fieldSelector].filter(Boolean).join(", ");

  return {
    description: describeKind(name) + (limits ? ` (${limits})` : ""),
    closed: client.closed,
    async *changes({ signal, cache }): AsyncGenerator<readonly Change<T>[]> {
      const protobuf = options.protobuf ?? true;
      const codec = new Codec({ client, name, metadataOnly, protobuf, shape, cache, signal });
      const follower = new Follower(options, signal);
      for (;;) {
        try {
          const type = await (options.resolver ?? client.discovery).resolve(name, { signal, retry: false });
          if (metadataOnly) await learnRealType(shape, client, type, signal);
          const requests = new Requests(client, codec, type, selection, options.watchTimeoutSeconds ?? 120, signal);
          yield* follower.follow(requests) as AsyncGenerator<Change<T>[]>;
        } catch (thrown) {
          if (signal.aborted) return;
          if (codec.fallsBackOn(thrown)) continue;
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
