import { notFound, qualified } from "./route.ts";

interface DiscoveryDocument {
  groupVersion?: string;
  resources?: { name: string }[];
  groups?: { name: string }[];
}

/** Which resources, by `plural.group`, an endpoint shows: these only, or all but these. */
export type Shown = { readonly only: ReadonlySet<string> } | { readonly except: ReadonlySet<string> };

/** Cuts a discovery document down to what an endpoint shows. Other documents stay as they are. */
export function cutDiscovery(document: DiscoveryDocument, shown: Shown): void {
  const listed = "only" in shown ? shown.only : shown.except;
  const wanted = "only" in shown;
  const groups = new Set([...listed].map((name) => name.split(".").slice(1).join(".")));
  document.groups &&= document.groups.filter(({ name }) => groups.has(name) === wanted);
  if (!document.resources) return;
  const group = document.groupVersion?.split("/").at(-2) ?? "";
  document.resources = document.resources.filter(
    ({ name }) => listed.has(qualified(name.split("/")[0]!, group)) === wanted,
  );
  if (document.resources.length === 0) throw notFound();
}
