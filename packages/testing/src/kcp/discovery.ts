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
  const listedGroups = new Set([...listed].map((name) => name.split(".").slice(1).join(".")));
  const shows = (isListed: boolean): boolean => ("only" in shown ? isListed : !isListed);
  document.groups &&= document.groups.filter(({ name }) => shows(listedGroups.has(name)));
  if (!document.resources) return;
  const group = document.groupVersion?.split("/").at(-2) ?? "";
  document.resources = document.resources.filter(({ name }) => {
    // A subresource, such as `pods/status`, goes with its resource.
    const [plural = ""] = name.split("/");
    return shows(listed.has(qualified(plural, group)));
  });
  if (document.resources.length === 0) throw notFound();
}
