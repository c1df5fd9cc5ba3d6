export class SelectorError extends Error {
  override readonly name = "SelectorError";
  readonly code = "INVALID_SELECTOR";

  constructor(what: "label" | "field", selector: unknown, problem: string) {
    const shown = JSON.stringify(selector);
    super(`Invalid ${what} selector ${shown.length > 200 ? `${shown.slice(0, 200)}…` : shown}: ${problem}.`);
  }
}
