import { describeKind, messageOf } from "@kubeloom/client/internal";
import { Controller, patchStatus, setCondition, type ConditionUpdate } from "@kubeloom/controller";
import type { Backends } from "../opensearch/backends.ts";
import type { Hub } from "./hub.ts";
import { brings, ruleOf, specChanged } from "./rule.ts";
import { REGISTRY, type ResourceRegistry } from "./types.ts";

const MAX_LISTED = 20;

function listed(lines: readonly string[]): string {
  const more = lines.length > MAX_LISTED ? [`And ${lines.length - MAX_LISTED} more.`] : [];
  return [...lines.slice(0, MAX_LISTED).map((line) => line.slice(0, 500)), ...more].join("\n");
}

function syncedCondition(hub: Hub, registry: ResourceRegistry): ConditionUpdate {
  const { picks, resources, problems } = ruleOf(registry);
  if (problems.length > 0) return { type: "Synced", status: false, reason: "InvalidSpec", message: listed(problems) };
  const picked = hub.clusters.list().filter((cluster) => !cluster.metadata?.deletionTimestamp && picks(cluster));
  const names = picked.map(({ metadata }) => metadata!.name!).sort();
  const failed = new Set<string>();
  let live = 0;
  for (const name of names) {
    const status = hub.fleet.status(name);
    if (status?.error) {
      failed.add(`${name}: ${messageOf(status.error)}`);
      continue;
    }
    for (const resource of resources) {
      const watch = status?.resources.find((each) => brings(each, resource));
      if (watch?.state === "live") live++;
      else if (watch?.error) failed.add(`${name}, ${describeKind(resource)}: ${messageOf(watch.error)}`);
    }
  }
  if (names.length === 0)
    return { type: "Synced", status: true, reason: "NoClusters", message: "No cluster matches spec.targetCluster." };
  const wanted = names.length * resources.length;
  const whyNot = failed.size > 0 ? "Failed" : "Syncing";
  const reason = live === wanted ? "Synced" : whyNot;
  const shown = names.slice(0, MAX_LISTED).join(", ") + (names.length > MAX_LISTED ? ", …" : "");
  const summary = `${live} of ${wanted} resources are synced, in ${names.length} cluster(s): ${shown}.`;
  return { type: "Synced", status: live === wanted, reason, message: `${summary}\n${listed([...failed])}`.trim() };
}

/** Writes each registry's conditions, the only status that Karmada's API has room for. */
export async function writeRegistryStatus(hub: Hub, backends: Backends, signal: AbortSignal): Promise<void> {
  const api = hub.pool.client.resource(REGISTRY);
  const controller = new Controller({
    name: "registry-status",
    for: hub.registries,
    filter: specChanged,
    debounceMs: 100,
    logger: hub.logger,
    async reconcile(name, { signal }) {
      const registry = hub.registries.get(name);
      if (!registry) return;
      const statusFor = (current: ResourceRegistry): ResourceRegistry["status"] => {
        const backend = backends.conditionOf(current);
        const kept = current.status?.conditions?.filter(({ type }) => backend || type !== "BackendSynced");
        const conditions = setCondition(kept, syncedCondition(hub, current), current);
        return { ...current.status, conditions: backend ? setCondition(conditions, backend, current) : conditions };
      };
      await patchStatus(api, registry, statusFor, { signal });
    },
  });
  const triggerAll = (): void => {
    for (const { metadata } of hub.registries.list()) controller.trigger(metadata!.name!);
  };
  const unlisten = hub.fleet.onStatus(triggerAll);
  backends.onProgress = triggerAll;
  await controller.run({ signal }).finally(unlisten);
}
