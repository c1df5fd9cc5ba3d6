import type { IncomingHttpHeaders } from "node:http";

/** How many distinct warnings are remembered as shown. Past that, the oldest is forgotten. */
const MAX_REMEMBERED = 1000;

/** Kubernetes sends code 299. Node joins several headers with commas, which the quoted text may hold too. */
const WARNING = /(\d{3}) \S+ "((?:[^"\\]|\\.)*)"/g;

/** `request` completes "Cannot …" in an error, as in `create pods "a" in namespace "b"`. */
export type WarningHandler = (message: string, request: string) => void;

export function warningsIn({ warning }: IncomingHttpHeaders): string[] {
  if (!warning) return [];
  // Node gives a header's bytes one per character.
  const matches = [...Buffer.from(warning, "latin1").toString().matchAll(WARNING)];
  return matches
    .filter(([, code]) => code === "299")
    .map(([, , quoted]) => quoted!.replaceAll(/\\(.)/g, "$1").replaceAll(/\p{Cc}/gu, " "));
}

/** A handler that passes each distinct warning on once. */
export function onceEach(show: WarningHandler): WarningHandler {
  const shown = new Set<string>();
  return (message, request) => {
    if (shown.has(message)) return;
    shown.add(message);
    if (shown.size > MAX_REMEMBERED) shown.delete(shown.values().next().value!);
    show(message, request);
  };
}
