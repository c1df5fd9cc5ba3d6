import type { Client } from "@kubeloom/client";
import { setCondition } from "@kubeloom/controller";
import { SECRET } from "../redact.ts";
import { CLUSTER } from "./types.ts";

export interface Registration {
  readonly name: string;
  readonly url: string;
  readonly token: string;
  /** In PEM. */
  readonly ca: string;
  readonly labels?: Readonly<Record<string, string>> | undefined;
}

/** Adds a member to a hub without Karmada, or updates it: a Secret in the client's namespace, and a Ready Cluster. */
export async function registerCluster(hub: Client, { name, url, token, ca, labels }: Registration): Promise<void> {
  const options = { fieldManager: "fleet-search-register", force: true };
  const secretRef = { namespace: hub.namespace, name: `cluster-${name}` };
  const data = { token: Buffer.from(token).toString("base64"), caBundle: Buffer.from(ca).toString("base64") };
  await hub.resource(SECRET).apply({ metadata: secretRef, data }, options);
  const clusters = hub.resource(CLUSTER);
  const spec = { syncMode: "Push", apiEndpoint: url, secretRef };
  const { status } = await clusters.apply({ metadata: { name, labels }, spec }, options);
  const conditions = setCondition(status?.conditions, { type: "Ready", status: true, reason: "Registered" });
  await clusters.patch(name, { status: { conditions } }, { subresource: "status" });
}
