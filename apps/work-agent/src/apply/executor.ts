import { hasCode, type Client } from "@kubeloom/client";
import type { Executor } from "@kubeloom/manifest-work";
import { objectToCreate } from "./merge.ts";
import { InvalidManifest, resourceAt, type Target } from "./targets.ts";

export const NOT_ALLOWED_RETRY_MS = 60_000;

export class NotAllowed extends Error {}

const REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews";

/** Rejects unless the work's executor could make this write itself. The write is then made as the agent. */
export async function checkExecutor(
  client: Client,
  executor: Executor,
  target: Target,
  signal: AbortSignal,
): Promise<void> {
  const { type, serviceAccount: account } = executor.subject ?? {};
  if (type !== "ServiceAccount") throw new InvalidManifest("only support ServiceAccount type for the executor");
  if (!account) throw new InvalidManifest("the executor service account is nil");
  const { group, version, resource, namespace, name } = target.meta;
  const refusal = (why: string): Error =>
    new NotAllowed(
      `not allowed to apply the resource ${group} ${resource}, ${namespace} ${name}${why}, will try again in 1m0s`,
    );

  const user = `system:serviceaccount:${account.namespace}:${account.name}`;
  const groups = ["system:authenticated", "system:serviceaccounts", `system:serviceaccounts:${account.namespace}`];
  const may = async (verb: string): Promise<boolean> => {
    const body = { spec: { user, groups, resourceAttributes: { verb, group, version, resource, namespace, name } } };
    const options = { method: "POST", body, signal, action: "review the executor's rights" };
    return (await client.request<{ status?: { allowed?: boolean } }>(REVIEWS, options)).status?.allowed === true;
  };
  const answers = await Promise.all(["create", "update", "patch", "get", ...(target.owned ? ["delete"] : [])].map(may));
  if (answers.includes(false)) throw refusal("");

  if (group !== "rbac.authorization.k8s.io") return;
  // A review knows nothing of escalation. The server checks for it on a create, before it looks for the object.
  const asExecutor = resourceAt(client.scoped({ impersonate: { user } }), target.meta);
  try {
    await asExecutor.create(objectToCreate(target.meta, target.manifest, []), { dryRun: true, signal });
  } catch (error) {
    if (hasCode(error, "FORBIDDEN")) throw refusal(", error: permission escalation");
    if (!hasCode(error, "ALREADY_EXISTS")) throw error;
  }
}
