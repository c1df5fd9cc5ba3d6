import { connect, pathSegment, type ErrorHandler } from "@kubeloom/client";
import { messageOf, onAbort, stopOnAbort } from "@kubeloom/client/internal";
import type { Logger } from "@kubeloom/controller";
import { loadContexts, MultiCluster, type KindName } from "@kubeloom/multicluster";
import { isLoopback } from "./api/access.ts";
import { SearchServer } from "./api/server.ts";
import { Catalog } from "./catalog/catalog.ts";
import { Hub } from "./hub/hub.ts";
import { runWriters } from "./hub/writers.ts";
import { redactSecret, SECRET } from "./redact.ts";

export interface FleetSearchOptions {
  readonly kubeconfig?: string | undefined;
  /** The hub's context. */
  readonly context?: string | undefined;
  /** Search the kubeconfig's contexts, all or the named ones, with no hub. */
  readonly contexts?:
    | { readonly names?: readonly string[] | undefined; readonly kinds: readonly KindName[] }
    | undefined;
  /** The default is 127.0.0.1. */
  readonly host?: string | undefined;
  /** The default is any free port. */
  readonly port?: number | undefined;
  /** In PEM. With it, every caller is authorised on the hub. */
  readonly tls?: { readonly cert: string; readonly key: string } | undefined;
  readonly leaderElect?: boolean | undefined;
  /** Where on the hub the Lease and the ConfigMap are kept. The default is the context's. */
  readonly namespace?: string | undefined;
  /** How long a client may take none of its answer before it is dropped. The default is 15 s. */
  readonly slowClientMs?: number | undefined;
  /** The default says nothing. */
  readonly logger?: Logger | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface FleetSearch extends AsyncDisposable {
  /** The page's address. The API is under it. */
  readonly url: string;
  /** Resolves once it has stopped, or rejects with what has stopped it. */
  readonly done: Promise<void>;
  readonly stop: () => Promise<void>;
}

const SILENT: Logger = { debug() {}, info() {}, error() {} };

function checkExposure({ host = "127.0.0.1", tls, contexts }: FleetSearchOptions): void {
  if (contexts && (tls || !isLoopback(host)))
    throw new Error("With --contexts there is no hub to authorise callers, so it serves plain HTTP on loopback only.");
  if (!tls && !isLoopback(host))
    throw new Error(
      `To listen on "${host}", give --tls-cert-file and --tls-private-key-file. Callers are then authorised on the hub.`,
    );
}

/** Resolves once it listens. Members sync from then on, and answers say which have not yet. */
export async function startFleetSearch(options: FleetSearchOptions = {}): Promise<FleetSearch> {
  checkExposure(options);
  const { kubeconfig, context, contexts, tls, host = "127.0.0.1", port = 0, logger = SILENT } = options;
  const stopping = new AbortController();
  const { signal } = stopping;
  stopOnAbort(options.signal, signal, () => stopping.abort(options.signal?.reason));
  const shared = { userAgent: "fleet-search", signal };
  const onError: ErrorHandler = (error, watch) => logger.error({ watch }, messageOf(error));
  const fleet = new MultiCluster({ ...shared, managedFields: "drop", onError });
  fleet.configure(SECRET, { transform: redactSecret });
  const catalog = new Catalog(fleet);
  const jobs: Promise<void>[] = [];
  let server: SearchServer | undefined;
  const cleanUp = async (): Promise<void> => {
    stopping.abort();
    await Promise.allSettled([server?.close(), ...jobs]);
    await client?.close();
  };
  // The hub's client does not end with the signal, since the Lease is released after that.
  const client = contexts ? undefined : await connect({ kubeconfig, context, userAgent: shared.userAgent });

  try {
    const hub = client && new Hub(client, fleet, catalog, logger, signal);
    server = new SearchServer({ fleet, catalog, hub, tls, logger, patienceMs: options.slowClientMs ?? 15_000 });
    const namespace = options.namespace ?? client?.namespace ?? "default";
    pathSegment(namespace, "namespace");
    await hub?.start(signal);
    if (contexts) {
      const configs = await loadContexts({ kubeconfig, contexts: contexts.names });
      if (configs.size === 0) throw new Error("The kubeconfig has no contexts.");
      for (const type of contexts.kinds) catalog.follow(type);
      for (const [name, config] of configs) fleet.set(name, { config, resources: contexts.kinds });
    }
    const url = await server.listen(host, port);
    jobs.push(new Promise((resolve) => onAbort(signal, resolve)));
    if (hub && !signal.aborted)
      jobs.push(hub.run(signal), runWriters(hub, { namespace, leaderElect: options.leaderElect === true, signal }));
    const done = Promise.all(jobs)
      .finally(cleanUp)
      .then(() => {});
    const stop = (): Promise<void> => {
      stopping.abort();
      return done;
    };
    return { url, done, stop, [Symbol.asyncDispose]: stop };
  } catch (error) {
    await cleanUp();
    throw error;
  }
}
