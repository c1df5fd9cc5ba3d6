import { messageOf } from "@kubeloom/client/internal";
import { PHASES, type Tally } from "./tally.ts";

const BAR_WIDTH = 30;
const NAME_WIDTH = 28;
/** Lines of a frame that are not nodes, and the one that the cursor is on. */
const OTHER_LINES = 9;
const CLEAR_REST_OF_LINE = "\x1b[K";
const CLEAR_BELOW = "\x1b[J";

const number = (value: number): string => value.toLocaleString("en-US");
const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);
const megabytes = (bytes: number): string => `${Math.round(bytes / 1e6)} MB`;

export function progressBar(done: number, total: number): string {
  const bar = "█".repeat(Math.floor((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, "░");
  return `Loading pods ${bar} ${number(done)} / ${number(total)}`;
}

/** A name, and its count of pods in each of PHASES. */
type Row = readonly [name: string, counts: readonly number[]];

function total(rows: readonly Row[]): number[] {
  return PHASES.map((_, phase) => sum(rows.map(([, counts]) => counts[phase]!)));
}

/** The table and the figures under it, in at most `height` lines. The fullest nodes are shown. */
export function frame({ pods, nodes, changes, recounts }: Tally, height: number): string[] {
  const room = Math.max(1, height - OTHER_LINES);
  const fullestFirst: Row[] = [...nodes].sort(([, a], [, b]) => sum(b) - sum(a));
  const rows = fullestFirst.slice(0, room).sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  const rest = fullestFirst.slice(room);
  if (rest.length > 0) rows.push([`(${number(rest.length)} more)`, total(rest)]);
  rows.push(["all", total(rows)]);

  const width = Math.min(NAME_WIDTH, Math.max(4, ...rows.map(([name]) => name.length)));
  // The names of one cluster's nodes tend to differ at their ends.
  const fit = (name: string): string => (name.length > width ? `…${name.slice(1 - width)}` : name.padEnd(width));
  const line = (name: string, cells: readonly string[]): string =>
    fit(name) + cells.map((cell) => cell.padStart(10)).join("");
  const { state, error } = pods.status;
  const { heapUsed, rss } = process.memoryUsage();
  return [
    "",
    line(
      "NODE",
      PHASES.map((phase) => phase.toUpperCase()),
    ),
    ...rows.map(([name, counts]) => line(name, counts.map(number))),
    "",
    `Informer: ${number(pods.size)} pods, ${number(changes)} changes, ${state}${error ? `: ${messageOf(error)}` : ""}`,
    `Queue:    ${number(recounts)} recounts of a node, each from the index`,
    `Memory:   ${megabytes(heapUsed)} of heap, ${megabytes(rss)} resident, for this whole process`,
  ];
}

/** Lines that a terminal shows in place of the previous ones. Without a terminal, they follow them. */
export class Panel {
  readonly #interactive: boolean;
  #height = 0;

  constructor(interactive: boolean) {
    this.#interactive = interactive;
  }

  show(lines: readonly string[]): void {
    if (!this.#interactive) return console.log(lines.join("\n"));
    // A line that wrapped would spoil the count of those to go back over.
    const fitted = lines.map((line) => line.replaceAll(/\p{Cc}/gu, " ").slice(0, (process.stdout.columns || 80) - 1));
    const cursorUp = this.#height > 0 ? `\x1b[${this.#height}F` : "";
    process.stdout.write(cursorUp + fitted.map((line) => `${line}${CLEAR_REST_OF_LINE}\n`).join("") + CLEAR_BELOW);
    this.#height = lines.length;
  }
}
