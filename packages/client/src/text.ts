/** A file's or a program's bytes as text: UTF-8, unless a byte-order mark says UTF-16, as PowerShell's does. */
export async function decodeText(bytes: Uint8Array): Promise<string> {
  const { legacyHookDecode } = await import("@exodus/bytes/encoding-lite.js");
  return legacyHookDecode(bytes);
}
