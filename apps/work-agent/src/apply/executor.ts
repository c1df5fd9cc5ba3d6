import { hasCode, type Client, type Wire } from "@kubeloom/client";
import type { Executor } from "@kubeloom/manifest-work";
import type { V1SubjectAccessReview } from "@kubernetes/client-node";
import { objectToCreate } from "./merge.ts";
import { InvalidManifest, resourceAt, type Target } from "./targets.ts";

export const NOT_ALLOWED_RETRY_MS = 60_000;

/** The work's executor lacks a right. */
export class NotAllowed extends Error {}

type Review = Wire<V1SubjectAccessReview>;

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
  const notAllowed = (why: string): Error =>
    new NotAllowed(
      `not allowed to apply the resource ${group} ${resource}, ${namespace} ${name}${why}, will try again in 1m0s`,
    );

  const user = `system:serviceaccount:${account.namespace}:${account.name}`;
  const groups = ["system:authenticated", "system:serviceaccounts", `system:serviceaccounts:${account.namespace}`];
  const may = async (verb: string): Promise<boolean> => {
    const resourceAttributes = { verb, group, version, resource, namespace, name };
    const body: Review = { spec: { user, groups, resourceAttributes } };
    const options = { method: "POST", body, signal, action: "review the executor's rights" };
    const { status } = await client.request<Review>(REVIEWS, options);
    return status?.allowed === true;
  };
  const answers = await Promise.all(["create", "update", "patch", "get", ...(target.owned ? ["delete"] : [])].map(may));
  if (answers.includes(false)) throw notAllowed("");

  if (group !== "rbac.authorization.k8s.io") return;
  // A review knows nothing of escalation. The server checks for it on a create, before it looks for the object.
  const asExecutor = resourceAt(client.scoped({ impersonate: { user } }), target.meta);
  try {
    await asExecutor.create(objectToCreate(target.meta, target.manifest, []), { dryRun: true, signal });
  } catch (error) {
    if (hasCode(error, "FORBIDDEN")) throw notAllowed(", error: permission escalation");
    if (!hasCode(error, "ALREADY_EXISTS")) throw error;
  }
}
