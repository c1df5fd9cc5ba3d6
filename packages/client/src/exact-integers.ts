import { KubeError } from "./errors.ts";
import { parseJson } from "./json.ts";

// Node 22 has it; TypeScript's libraries do not yet.
const json = JSON as unknown as { rawJSON(text: string): object };

/** Past int64 the server holds a float too, so nothing is lost. */
function mayBeRounded(value: unknown): value is number {
  return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= 2 ** 63;
}

function parseExactly(text: string): unknown {
  return parseJson(text, "The stored object", "BAD_RESPONSE", (_, value, { source = "" }) =>
    mayBeRounded(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );
}

function stringify(body: unknown, stored: unknown): string {
  /** For each object in the body, what stands at the same path in `stored`. */
  const twins = new Map<unknown, unknown>();
  return JSON.stringify(body, function (this: unknown, key, value: unknown) {
    const twin = twins.size === 0 ? stored : (twins.get(this) as Record<string, unknown> | undefined)?.[key];
    if (typeof value === "object") twins.set(value, twin);
    if (typeof value === "bigint") return json.rawJSON(String(value));
    if (!mayBeRounded(value)) return value;
    if (typeof twin === "bigint" && Number(twin) === value) return json.rawJSON(String(twin));
    throw new KubeError(
      "INEXACT_INTEGER",
      `The field "${key}" holds an integer past 2^53, which JavaScript may have rounded. Pass it as a bigint.`,
    );
  });
}

/**
 * A request body that stores no rounded integer. A bigint is written exactly. A number past 2^53 takes its digits from
 * the same place in the stored object, which `readStored` fetches only then, or else is refused.
 */
export async function encodeBody(body: unknown, readStored?: () => Promise<string>): Promise<string> {
  try {
    const text = JSON.stringify(body);
    if (!/[:,[]-?\d{16}/.test(text)) return text;
  } catch {
    // A bigint. Any other cause comes up again below.
  }
  try {
    return stringify(body, undefined);
  } catch (error) {
    const stored =
      error instanceof KubeError
        ? await readStored?.()
            .then(parseExactly)
            .catch(() => undefined)
        : undefined;
    if (!stored) throw error;
    return stringify(body, stored);
  }
}
