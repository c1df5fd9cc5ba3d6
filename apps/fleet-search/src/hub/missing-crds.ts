import type { Client } from "@kubeloom/client";
import { groupOf, messageOf } from "@kubeloom/client/internal";
import type { Crd } from "@kubeloom/schema";
import { HUB_CRDS } from "./crds.ts";

/**
 * The CRDs of the kinds that the hub does not serve. A CRD for a kind that Karmada serves would lie over Karmada's own
 * storage, and deleting it would delete the real objects. So this rejects where the hub cannot say.
 */
export async function missingCrds(hub: Client, signal: AbortSignal): Promise<Crd[]> {
  const { resources, failures } = await hub.discovery.all({ signal });
  return HUB_CRDS.filter(({ spec: { group, names } }) => {
    const failure = failures.find(({ apiVersion }) => groupOf(apiVersion) === group);
    if (failure)
      throw new Error(
        `The hub has the API ${failure.apiVersion}, but it is not answering. ${messageOf(failure.error)}`,
      );
    return !resources.some(({ apiVersion, resource }) => groupOf(apiVersion) === group && resource === names.plural);
  });
}
