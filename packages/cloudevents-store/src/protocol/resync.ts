import { fields, integer, listOf, text } from "../shape.ts";
import { dataOf, type CloudEvent } from "./event.ts";

const versions = fields({ resourceVersions: listOf(fields({ resourceID: text, resourceVersion: integer })) });
const hashes = fields({ statusHashes: listOf(fields({ resourceID: text, statusHash: text })) });

/** What an agent holds: the version of each id. */
export function listedVersions(event: CloudEvent): Map<string, number> {
  const { resourceVersions = [] } = versions(dataOf(event), "", false);
  return new Map(resourceVersions.map(({ resourceID = "", resourceVersion = 0 }) => [resourceID, resourceVersion]));
}

/** What a source holds: the status hash of each id. */
export function listedHashes(event: CloudEvent): Map<string, string> {
  const { statusHashes = [] } = hashes(dataOf(event), "", false);
  return new Map(statusHashes.map(({ resourceID = "", statusHash = "" }) => [resourceID, statusHash]));
}
