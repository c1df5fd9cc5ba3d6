const UNIT_MS: Readonly<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  // The micro sign, and the Greek letter that looks the same.
  "\u00b5s": 1e-3,
  "\u03bcs": 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};

/** A number and its unit. "ms" is tried before "m". */
const TERM = new RegExp(String.raw`(\d+(?:\.\d*)?|\.\d+)(${Object.keys(UNIT_MS).join("|")})`, "gy");

/** Go counts nanoseconds in 64 bits, which is about 292 years. */
const LONGEST_MS = 2 ** 63 / 1e6;

/** The milliseconds in a duration as Go writes it, such as `1h30m` or `-1.5s`. Undefined if Go would refuse it. */
export function parseDuration(text: string): number | undefined {
  const unsigned = text.replace(/^[-+]/, "");
  if (unsigned === "0") return 0;
  let ms = 0;
  let charactersRead = 0;
  for (const [term, amount, unit] of unsigned.matchAll(TERM)) {
    ms += Number(amount) * UNIT_MS[unit!]!;
    charactersRead += term.length;
  }
  if (unsigned === "" || charactersRead < unsigned.length || ms > LONGEST_MS) return undefined;
  return text.startsWith("-") ? -ms : ms;
}
