import type { ServerResponse } from "node:http";
import type { KindName } from "@kubeloom/multicluster";
import type { RowChange } from "../catalog/catalog.ts";
import { rowMatcher } from "../catalog/filter.ts";
import { encodePlace } from "../catalog/order.ts";
import type { Row } from "../catalog/row.ts";
import { toYaml } from "../yaml.ts";
import { noticesFor, warningsFor, type Holdings, type Notice } from "./health.ts";
import type { SearchRequest } from "./request.ts";
import { begin, PIECE_LENGTH, write } from "./respond.ts";

/** A watch that falls this many events behind is dropped. A waiting event is small: it only refers to its row. */
const MAX_BEHIND = 200_000;

export interface Searchable extends Holdings {
  /** How long a client may take nothing before it is dropped. */
  readonly patienceMs: number;
}

export interface Target {
  /** The `apiVersion` and `kind` that the answer has, such as v1 PodList. */
  readonly list: KindName;
  readonly includes: (type: KindName) => boolean;
}

interface WatchEvent {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  readonly object: object;
}

interface ListHead extends KindName {
  readonly metadata: { readonly continue?: string };
}

/** How a list is written out, one row at a time, so that a long one is never one string. */
interface ListFormat {
  readonly contentType: string;
  readonly opening: (head: ListHead) => string;
  readonly item: (row: Row) => string;
  readonly separator: string;
  readonly closing: string;
}

const JSON_LIST: ListFormat = {
  contentType: "application/json",
  // The head without its closing brace, so that the items can follow.
  opening: (head) => `${JSON.stringify(head).slice(0, -1)},"items":[`,
  item: (row) => JSON.stringify(row),
  separator: ",",
  closing: "]}\n",
};

const YAML_LIST: ListFormat = {
  contentType: "application/yaml",
  opening: ({ metadata }) => (metadata.continue ? `# continue: ${metadata.continue}\n` : ""),
  item: toYaml,
  separator: "---\n",
  closing: "",
};

export async function list(
  { fleet, catalog, patienceMs }: Searchable,
  target: Target,
  { filter, order, after, limit, yaml }: SearchRequest,
  response: ServerResponse,
): Promise<void> {
  const kinds = catalog.kinds.filter(target.includes);
  // One row more than the limit shows whether there is a next page.
  const rows = catalog.find(kinds, filter, { order, after, count: limit + 1 });
  const hasNextPage = rows.length > limit;
  if (hasNextPage) rows.pop();
  const metadata = hasNextPage ? { continue: encodePlace(order, rows.at(-1)!) } : {};
  const failures = noticesFor({ fleet, catalog }, kinds, filter);

  const format = yaml ? YAML_LIST : JSON_LIST;
  begin(response, 200, format.contentType, { warning: warningsFor(failures) });
  let text = format.opening({ ...target.list, metadata, ...(failures.length > 0 && { failures }) });
  for (const [at, row] of rows.entries()) {
    if (text.length > PIECE_LENGTH) {
      await write(response, text, patienceMs);
      if (response.destroyed) return;
      text = "";
    }
    if (at > 0) text += format.separator;
    text += format.item(row);
  }
  response.end(text + format.closing);
}

/** A change as a watch sees it. A row that begins to match is added, and one that ceases to is deleted. */
function eventFor({ row, previous }: RowChange, matches: (row: Row) => boolean): WatchEvent | undefined {
  const matchedBefore = previous !== undefined && matches(previous);
  if (row && matches(row)) return { type: matchedBefore ? "MODIFIED" : "ADDED", object: row };
  return matchedBefore ? { type: "DELETED", object: row ?? previous } : undefined;
}

async function sendEvents(response: ServerResponse, events: readonly WatchEvent[], patienceMs: number): Promise<void> {
  let text = "";
  for (const event of events) {
    text += `${JSON.stringify(event)}\n`;
    if (text.length < PIECE_LENGTH) continue;
    await write(response, text, patienceMs);
    if (response.destroyed) return;
    text = "";
  }
  await write(response, text, patienceMs);
}

export async function watch(
  { fleet, catalog, patienceMs }: Searchable,
  target: Target,
  { filter, order, watch: options }: SearchRequest,
  response: ServerResponse,
): Promise<void> {
  const { initial, bookmarks, seconds } = options!;
  const kinds = (): KindName[] => catalog.kinds.filter(target.includes);
  const failures = (): Notice[] => noticesFor({ fleet, catalog }, kinds(), filter);
  const passesFilter = rowMatcher(filter);
  const matches = (row: Row): boolean => target.includes(row) && passesFilter(row);
  const initialRows = initial ? catalog.find(kinds(), filter, { order, count: Infinity }) : [];
  const waiting: WatchEvent[] = [];
  let ended = false;
  let bookmarkDue = bookmarks;
  let lastBookmark: string | undefined;
  let wake: (() => void) | undefined;

  /** A bookmark says which clusters are missing or stale. It is sent only when that has changed. */
  const queueBookmark = (): void => {
    bookmarkDue = false;
    const object = { ...target.list, metadata: {}, failures: failures() };
    const text = JSON.stringify(object);
    if (text !== lastBookmark) waiting.push({ type: "BOOKMARK", object });
    lastBookmark = text;
  };

  const unlistenRows = catalog.onChange((change) => {
    const event = eventFor(change, matches);
    if (!event) return;
    waiting.push(event);
    if (waiting.length > MAX_BEHIND) response.destroy();
    wake?.();
  });
  const unlistenStatus = catalog.onStatus(() => {
    if (!bookmarks) return;
    bookmarkDue = true;
    wake?.();
  });
  const end = (): void => {
    ended = true;
    wake?.();
  };
  const timer = setTimeout(end, seconds * 1000);
  response.on("close", end);

  try {
    begin(response, 200, "application/json", { warning: warningsFor(failures()) });
    response.flushHeaders();
    // The array is emptied, or a long watch would keep these rows in memory after they have been replaced.
    await sendEvents(
      response,
      initialRows.splice(0).map((object) => ({ type: "ADDED", object })),
      patienceMs,
    );
    while (!ended && !response.destroyed) {
      if (waiting.length === 0 && !bookmarkDue) await new Promise<void>((resolve) => (wake = resolve));
      if (bookmarkDue) queueBookmark();
      await sendEvents(response, waiting.splice(0), patienceMs);
    }
    response.end();
  } finally {
    clearTimeout(timer);
    unlistenRows();
    unlistenStatus();
  }
}
