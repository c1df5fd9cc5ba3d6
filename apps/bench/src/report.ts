export type Cell = string | number;

function show(cell: Cell): string {
  if (Number.isNaN(cell)) return "";
  return typeof cell === "string"
    ? cell
    : cell.toLocaleString("en-US", cell >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

/** Prints a Markdown table. */
export function report(title: string, header: readonly string[], rows: readonly (readonly Cell[])[]): void {
  const cells = [header, ...rows].map((row) => row.map(show));
  const widths = header.map((_, column) => Math.max(3, ...cells.map((row) => row[column]?.length ?? 0)));
  const [titles = [], ...body] = cells;
  const rule = widths.map((width) => "-".repeat(width));
  const lines = [titles, rule, ...body].map(
    (row) => `| ${row.map((cell, column) => cell.padEnd(widths[column]!)).join(" | ")} |`,
  );
  console.log(`\n### ${title}\n\n${lines.join("\n")}`);
}

/** Tells what is going on, on stderr. */
export function progress(text: string): void {
  console.error(`… ${text}`);
}
