import { ApiError, KubeError } from "./errors.ts";
import type { ResourceName } from "./kind.ts";
import type { ResolvedName } from "./paths.ts";
import type { Requester } from "./requester.ts";

/** Where the status is a subresource, the server ignores a change to it that is sent to the object itself. */
export async function refuseIgnoredStatus(
  { discovery }: Requester,
  type: ResourceName,
  signal: AbortSignal | undefined,
): Promise<void> {
  // What is known saves a request for a write that passes. A refusal is made on the server's latest word.
  if (discovery.known(type)?.subresources.includes("status") === false) return;
  const served = await discovery.describe(type, { signal });
  if (!served?.subresources.includes("status")) return;
  const message = `The server would ignore this change to the status of ${served.resource}.`;
  throw new KubeError("BAD_REQUEST", `${message} Send it with { subresource: "status" }.`);
}

/** The server answers for an absent subresource just as it does for an absent object. */
export async function requireSubresource(
  { discovery }: Requester,
  type: ResolvedName,
  subresource: string,
  action: string,
  signal: AbortSignal | undefined,
): Promise<void> {
  const served = await discovery.describe(type, { signal });
  if (!served || served.subresources.includes(subresource)) return;
  const advice = ["status", "scale"].includes(subresource)
    ? `; a CRD declares it under spec.versions[].subresources.${subresource}`
    : "";
  const message = `${type.resource} have no ${subresource} subresource${advice}`;
  throw new ApiError(action, { code: 404, reason: "NotFound", message });
}
