import type { ServerResponse } from "node:http";
import type { KindName } from "@kubeloom/multicluster";
import { rowMatcher } from "../catalog/filter.ts";
import { encodePlace } from "../catalog/order.ts";
import type { Row } from "../catalog/row.ts";
import { toYaml } from "../yaml.ts";
import { noticesFor, warningsFor, type Holdings } from "./health.ts";
import type { SearchRequest } from "./request.ts";
import { begin, PIECE, write } from "./respond.ts";

/** A watch that falls this many events behind is dropped. An event is two references until it is written. */
const MAX_BEHIND = 200_000;

export interface Searchable extends Holdings {
  /** How long a client may take nothing before it is dropped. */
  readonly patienceMs: number;
}

export interface Target {
  /** Of the answer. */
  readonly list: KindName;
  readonly includes: (type: KindName) => boolean;
}

export async function list(
  { fleet, catalog, patienceMs }: Searchable,
  target: Target,
  { filter, order, after, limit, yaml }: SearchRequest,
  response: ServerResponse,
): Promise<void> {
  const kinds = catalog.kinds.filter(target.includes);
  const rows = catalog.find(kinds, filter, { order, after, count: limit + 1 });
  const metadata = rows.length > limit && rows.pop() ? { continue: encodePlace(order, rows.at(-1)!) } : {};
  const failures = noticesFor({ fleet, catalog }, kinds, filter);
  const head = JSON.stringify({ ...target.list, metadata, ...(failures.length > 0 && { failures }) });
  begin(response, 200, yaml ? "application/yaml" : "application/json", { warning: warningsFor(failures) });
  let text = !yaml ? `${head.slice(0, -1)},"items":[` : metadata.continue ? `# continue: ${metadata.continue}\n` : "";
  for (const [at, row] of rows.entries()) {
    if (text.length > PIECE) {
      await write(response, text, patienceMs);
      if (response.destroyed) return;
      text = "";
    }
    text += yaml ? (at > 0 ? "---\n" : "") + toYaml(row) : (at > 0 ? "," : "") + JSON.stringify(row);
  }
  response.end(yaml ? text : `${text}]}\n`);
}

export async function watch(
  { fleet, catalog, patienceMs }: Searchable,
  target: Target,
  { filter, order, watch: options }: SearchRequest,
  response: ServerResponse,
): Promise<void> {
  const { initial, bookmarks, seconds } = options!;
  const kinds = (): KindName[] => catalog.kinds.filter(target.includes);
  const selected = rowMatcher(filter);
  const matches = (row: Row | undefined): boolean => row !== undefined && target.includes(row) && selected(row);
  const present = initial ? catalog.find(kinds(), filter, { order, count: Infinity }) : [];
  const waiting: { type: string; object: object }[] = [];
  let [over, statusChanged] = [false, bookmarks];
  let wake: (() => void) | undefined;
  let told: string | undefined;

  const unlistenRows = catalog.onChange(({ row, previous }) => {
    const [was, is] = [matches(previous), matches(row)];
    if (!was && !is) return;
    waiting.push({ type: !is ? "DELETED" : was ? "MODIFIED" : "ADDED", object: row ?? previous! });
    if (waiting.length > MAX_BEHIND) response.destroy();
    wake?.();
  });
  const unlistenStatus = catalog.onStatus(() => (statusChanged = bookmarks) && wake?.());
  const end = (): void => {
    over = true;
    wake?.();
  };
  const timer = setTimeout(end, seconds * 1000);
  response.on("close", end);

  const send = async (events: readonly { type: string; object: object }[]): Promise<void> => {
    let text = "";
    for (const event of events) {
      if ((text += `${JSON.stringify(event)}\n`).length < PIECE) continue;
      await write(response, text, patienceMs);
      if (response.destroyed) return;
      text = "";
    }
    await write(response, text, patienceMs);
  };
  try {
    begin(response, 200, "application/json", { warning: warningsFor(noticesFor({ fleet, catalog }, kinds(), filter)) });
    response.flushHeaders();
    await send(present.splice(0).map((object) => ({ type: "ADDED", object })));
    while (!over && !response.destroyed) {
      if (waiting.length === 0 && !statusChanged) await new Promise<void>((resolve) => (wake = resolve));
      if (statusChanged) {
        statusChanged = false;
        const object = { ...target.list, metadata: {}, failures: noticesFor({ fleet, catalog }, kinds(), filter) };
        if (told !== (told = JSON.stringify(object))) waiting.push({ type: "BOOKMARK", object });
      }
      await send(waiting.splice(0));
    }
    response.end();
  } finally {
    clearTimeout(timer);
    unlistenRows();
    unlistenStatus();
  }
}
