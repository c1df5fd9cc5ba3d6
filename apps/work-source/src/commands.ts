import { messageOf } from "@kubeloom/client/internal";
import { manifestWorkCodec } from "@kubeloom/cloudevents-store";
import { resourceId } from "@kubeloom/cloudevents-store/internal";
import { joinKey, matcher, objectKey, splitKey } from "@kubeloom/indexer";
import type { ManifestWork } from "@kubeloom/manifest-work";
import type { Options } from "./command-line.ts";
import type { Scope } from "./database.ts";
import { follow, withSource, type WorkSource } from "./hub.ts";
import { columns, conditionOf, HEADER, printable, rowOf } from "./output.ts";

type Command = (options: Options, signal: AbortSignal) => Promise<void>;

async function worksIn({ files, clusters }: Options): Promise<ManifestWork[]> {
  return (await import("./work-files.ts")).readWorks(files, clusters);
}

interface Change {
  readonly keys: readonly string[];
  /** Saves it, and returns a line for each work. */
  readonly write: (source: WorkSource) => string[];
  /** What `--wait` waits for. */
  readonly goal: string;
  readonly reached: (work: ManifestWork | undefined) => boolean;
}

/** Saves a change, sends it if there is a config, and waits if asked to. */
async function carryOut(options: Options, signal: AbortSignal, { keys, write, goal, reached }: Change): Promise<void> {
  const failed = new AbortController();
  const scope = (sourceId: string): Scope => ({
    id: keys
      .map(splitKey)
      .map(({ namespace = "", name }) => resourceId(sourceId, manifestWorkCodec.resource, namespace, name)),
  });
  await withSource(
    options,
    {
      scope,
      passive: true,
      onError: (error) => failed.abort(error),
      // Only its own events count. Most of those that it hears are about works that it has not loaded.
      onDrop({ type = "", message }) {
        if (/\.spec\.(create|update|delete)_request$/.test(type)) failed.abort(new Error(message));
      },
    },
    async (source) => {
      console.log(write(source).join("\n"));
      const deadline = AbortSignal.any([signal, AbortSignal.timeout(options.timeoutMs)]);
      try {
        await source.flush({ signal: AbortSignal.any([deadline, failed.signal]) });
        failed.signal.throwIfAborted();
      } catch (cause) {
        throw new Error(`Saved, but not sent; "work-source serve" will keep trying. ${messageOf(cause)}`);
      }
      let left = options.wait ? keys : [];
      const allReached = (): boolean => {
        left = left.filter((key) => !reached(source.store.get(key)));
        return left.length === 0;
      };
      try {
        await follow(source, deadline, allReached);
      } catch (error) {
        if (!deadline.aborted) throw error;
        const more = left.length > 1 ? ` and ${left.length - 1} more` : "";
        throw new Error(`Saved, but not yet ${goal}: ${left[0]}${more}. See "work-source get -o yaml".`);
      }
    },
  );
}

const apply: Command = async (options, signal) => {
  const works = await worksIn(options);
  await carryOut(options, signal, {
    keys: works.map(objectKey),
    write: (source) => source.apply(works).map(({ object, result }) => `${objectKey(object)} ${result}`),
    goal: "applied",
    reached: (work) => work !== undefined && conditionOf(work, "Applied") === "True",
  });
};

/**
 * Whether a work may have orphaning rules that its agent does not know yet. A delete carries no spec, so the agent would
 * go by an earlier version.
 */
function orphaningIsUnapplied(work: ManifestWork | undefined): boolean {
  const policy = work?.spec?.deleteOption?.propagationPolicy ?? "Foreground";
  if (!work || policy === "Foreground" || work.metadata?.deletionTimestamp) return false;
  return work.metadata?.generation !== 1 && conditionOf(work, "Applied") === undefined;
}

const remove: Command = async (options, signal) => {
  const { files, clusters, names, force } = options;
  const keys =
    files.length > 0
      ? (await worksIn(options)).map(objectKey)
      : clusters.flatMap((namespace) => names.map((name) => joinKey({ namespace, name })));
  await carryOut(options, signal, {
    keys,
    write(source) {
      const risky = keys.find((key) => !force && orphaningIsUnapplied(source.store.get(key)));
      if (risky)
        throw new Error(
          `Cannot delete "${risky}" yet: its agent has not applied its orphaning rules, and might remove objects that are to stay. Wait, or give --force.`,
        );
      source.delete(keys, { force });
      return keys.map((key) => `${key} ${force ? "forgotten" : "deleting"}`);
    },
    goal: "deleted",
    reached: (work) => !work?.metadata?.deletionTimestamp,
  });
};

function chosen({ clusters, names, selector }: Options): (work: ManifestWork) => boolean {
  const labelled = matcher({ labelSelector: selector });
  const among = (choices: readonly string[], value = ""): boolean => choices.length === 0 || choices.includes(value);
  return (work) => among(clusters, work.metadata?.namespace) && among(names, work.metadata?.name) && labelled(work);
}

function row(source: WorkSource, work: ManifestWork): string[] {
  return rowOf(work, source.isPending(work.metadata!.uid!));
}

const get: Command = (options) => {
  const { clusters, names, output } = options;
  return withSource(options, { scope: () => ({ cluster: clusters, name: names }) }, async (source) => {
    const found = new Set(source.store.list().map(({ metadata }) => metadata?.name));
    const missing = names.find((name) => !found.has(name));
    if (missing !== undefined)
      throw new Error(`There is no work "${missing}"${clusters.length > 0 ? ` for ${clusters.join(" or ")}` : ""}.`);
    const works = source.store
      .list()
      .filter(chosen(options))
      .sort((a, b) => (objectKey(a) < objectKey(b) ? -1 : 1));
    if (output === "table") return console.log(columns()([HEADER, ...works.map((work) => row(source, work))]));
    const items = works.map(printable);
    const namesOneWork = names.length === 1 && clusters.length === 1 && items.length > 0;
    const value = namesOneWork ? items[0] : { apiVersion: "v1", kind: "List", items };
    if (output === "json") return console.log(JSON.stringify(value, undefined, 2));
    const { stringify } = await import("yaml");
    // Quoted so that readers of YAML 1.1, such as kubectl, and of 1.2 get the same.
    process.stdout.write(stringify(value, { compat: "yaml-1.1", aliasDuplicateObjects: false }));
  });
};

const watch: Command = (options, signal) => {
  const { clusters, names, selector, config, output } = options;
  const isChosen = chosen({ ...options, selector: undefined });
  const scope = config ? undefined : (): Scope => ({ cluster: clusters, name: names });
  return withSource(options, { scope, signal }, async (source) => {
    const events = source.store.watch({ labelSelector: selector });
    const layOut = columns();
    const print = async (): Promise<void> => {
      if (output === "table") console.log(layOut([["EVENT", ...HEADER]]));
      for await (const { type, object } of events) {
        if (!isChosen(object)) continue;
        const name = { add: "ADDED", update: "MODIFIED", delete: "DELETED" }[type];
        console.log(
          output === "json"
            ? JSON.stringify({ type: name, object: printable(object) })
            : layOut([[name, ...row(source, object)]]),
        );
      }
    };
    await Promise.all([print(), follow(source, signal)]);
  });
};

const serve: Command = async (options, signal) => {
  const { prune, resyncMs, logLevel } = options;
  const logger = (await import("pino")).pino({ level: logLevel });
  await withSource(
    options,
    {
      prune,
      resyncMs,
      onDrop({ message, ...drop }) {
        const level = drop.reason === "duplicate" || drop.reason === "stale" ? "info" : "warn";
        logger[level](drop, `Dropped an event: ${message}`);
      },
      onError: (error) => logger.error(messageOf(error)),
      onStatus({ state }) {
        if (state === "connected") logger.info("Connected to the broker");
      },
    },
    (source) => {
      logger.info({ works: source.store.size, db: options.db }, "Loaded the works");
      return follow(source, signal);
    },
  );
};

export const COMMANDS: Readonly<Record<Options["command"], Command>> = { apply, delete: remove, get, watch, serve };
