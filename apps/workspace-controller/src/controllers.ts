import { isDeepStrictEqual } from "node:util";
import { Controller, controllerOf, generationChanged, patchStatus, setCondition } from "@kubeloom/controller";
import { withOwner, type ConditionUpdate, type Logger } from "@kubeloom/controller";
import { joinClusterKey, joinKey, objectKey, splitClusterKey } from "@kubeloom/indexer";
import type { ClusterProvider, ClusterView } from "@kubeloom/multicluster";
import { CONFIG_MAP, NOTE, type ConfigMap, type Note } from "./api.ts";

const BY_TOPIC = "topic";
const PREFIX = "note-";
const MAX_NAME = 253;
const MAX_LISTED = 20;

type Readiness = Omit<ConditionUpdate, "type">;

/** Creates or corrects the note's ConfigMap. One that the note does not own is left as it is. */
async function publish(workspace: ClusterView, note: Note, name: string, signal: AbortSignal): Promise<Readiness> {
  if (name.length > MAX_NAME)
    return { status: false, reason: "NameTooLong", message: `A name may have ${MAX_NAME - PREFIX.length} characters.` };
  const data = { topic: note.spec.topic, text: note.spec.text };
  const existing = await workspace.get(CONFIG_MAP, joinKey({ namespace: note.metadata?.namespace, name }), { signal });
  if (existing && controllerOf(existing)?.uid !== note.metadata?.uid)
    return { status: false, reason: "NameTaken", message: `ConfigMap "${name}" exists and is not this note's.` };
  const configMaps = workspace.client.resource(CONFIG_MAP);
  if (!existing) await configMaps.create(withOwner<ConfigMap>({ metadata: { name }, data }, note), { signal });
  else if (!isDeepStrictEqual(existing.data, data)) await configMaps.update({ ...existing, data }, { signal });
  return { status: true, reason: "Published" };
}

async function reconcileNote(workspace: ClusterView, key: string, signal: AbortSignal, logger: Logger): Promise<void> {
  const note = await workspace.get(NOTE, key, { signal });
  if (!note || note.metadata?.deletionTimestamp) return;
  const name = `${PREFIX}${note.metadata?.name}`;
  const ready = await publish(workspace, note, name, signal);
  const onTopic = await workspace.byIndex(NOTE, BY_TOPIC, note.spec.topic, { signal });
  const related = onTopic.map(objectKey).filter((other) => other !== key);
  const written = await patchStatus(
    workspace.client.resource(NOTE),
    note,
    (current) => ({
      configMap: ready.status ? name : undefined,
      related: related.toSorted().slice(0, MAX_LISTED),
      relatedCount: related.length,
      conditions: setCondition(current.status?.conditions, { type: "Ready", ...ready }, note),
    }),
    { signal },
  );
  // patchStatus gives the same object back if there was nothing to write.
  if (written && written !== note)
    logger.info({ workspace: workspace.name, note: key, reason: ready.reason, related: related.length }, "Reconciled");
}

/** The controllers of notes. They know nothing of kcp, and run on any provider. */
export function noteControllers(
  provider: ClusterProvider,
  { concurrency, logger }: { concurrency: number; logger: Logger },
): Controller<Note>[] {
  provider.addIndex(NOTE, BY_TOPIC, (note) => [note.spec.topic]);

  const notes = new Controller({
    name: "note",
    for: provider.feed(NOTE),
    concurrency,
    reconcile(clusterKey, { signal }) {
      const { cluster, key } = splitClusterKey(clusterKey);
      return reconcileNote(provider.cluster(cluster), key, signal, logger);
    },
  });
  // By name and not by owner, so that a note also wakes when someone else's ConfigMap frees its name.
  notes.watch(provider.feed(CONFIG_MAP), (configMap, { cluster = "" }) => {
    const { namespace, name } = configMap.metadata ?? {};
    if (!name?.startsWith(PREFIX)) return undefined;
    return joinClusterKey(cluster, joinKey({ namespace, name: name.slice(PREFIX.length) }));
  });

  // When a note joins or leaves a topic, the status of the others on it changes.
  const topics = new Controller<Note>({
    name: "topic",
    concurrency,
    async reconcile(clusterKey, { signal }) {
      const { cluster, key: topic } = splitClusterKey(clusterKey);
      for (const note of await provider.cluster(cluster).byIndex(NOTE, BY_TOPIC, topic, { signal }))
        notes.trigger(joinClusterKey(cluster, objectKey(note)));
    },
  });
  topics.watch(provider.feed(NOTE), (note, { cluster = "" }) => joinClusterKey(cluster, note.spec.topic), {
    filter: (event) => !event.initial && generationChanged(event),
  });
  return [notes, topics];
}
