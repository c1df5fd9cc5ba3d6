import { ApiError, type Status } from "../errors.ts";
import { parseJson } from "../json.ts";
import { readBytes, type ByteStream } from "./byte-stream.ts";
import { http } from "./node-http.ts";

const MAX_BODY_BYTES = 8 << 20;
const QUOTED_OBJECT = /Invalid value: "(?:\{|map\[)[^"\\]*(?:\\.[^"\\]*)*": /;

export type StatusReader = (body: Buffer) => Status | Promise<Status>;

const readJsonStatus: StatusReader = (body) => parseJson<Status>(body.toString(), "The answer");

/** The unknown fields that the server names, after whatever it quotes. They are paths, and hold no value. */
function unknownFieldsIn(message = ""): string[] {
  const [, ...afterQuote] = message.split("strict decoding error: ");
  const strict = afterQuote.at(-1)?.match(/(unknown|duplicate) field "[\w.[\]-]+"/g) ?? [];
  const applied = message.match(/\.[\w.[\]-]+: field not declared in schema/g) ?? [];
  return [...strict, ...applied];
}

/** The server quotes the values that it rejects, and for a bad patch the whole object. */
function withoutValues({ code, reason, message: original, details }: Status): Status {
  const causes = details?.causes?.map((cause) => ({ reason: cause.reason, field: cause.field }));
  const fields = [...unknownFieldsIn(original), ...(causes ?? []).map((cause) => `${cause.field} (${cause.reason})`)];
  const named = fields.length > 0 ? `: ${fields.join(", ")}` : "";
  const message = `${reason ?? "refused"}${named}; the server's text is left out, as it may quote secret data`;
  return { code, reason, message, details: details && { ...details, causes } };
}

/** For a patch that it refuses, the server quotes the whole object that would result, which buries the cause. */
function withoutQuotedObject(status: Status): Status {
  const cut = (text: string | undefined): string | undefined => text?.replace(QUOTED_OBJECT, "");
  const { message, details } = status;
  const causes = details?.causes?.map((cause) => ({ ...cause, message: cut(cause.message) }));
  return { ...status, message: cut(message), ...(causes && { details: { ...details, causes } }) };
}

/** Turns an answer that is not a success into an error. Only a Status is quoted: a gateway's page may echo headers. */
export async function apiErrorOf(
  response: ByteStream,
  action: string,
  sentSecrets: boolean,
  readStatus?: StatusReader,
): Promise<ApiError> {
  const code = response.statusCode;
  // What follows a switch of protocols is no body, and may never end.
  if (code < 200) response.close();
  const isProtobuf = response.headers["content-type"]?.includes("protobuf");
  const read = (isProtobuf && readStatus) || readJsonStatus;
  const body: (Status & { kind?: string }) | null | undefined = await readBytes(response, MAX_BODY_BYTES)
    .then(read)
    .catch(() => undefined);
  const fallback =
    code >= 300 && code < 400
      ? "the server answered with a redirect, which is never followed"
      : http.STATUS_CODES[code];
  const status: Status = body?.kind === "Status" ? { ...body, code } : { code, message: fallback };
  const mayQuote = sentSecrets && body?.kind === "Status" && (code === 400 || code === 422 || code >= 500);
  const header = response.headers["retry-after"] ?? "";
  const seconds = /^\d+$/.test(header) ? Number(header) : Math.max(0, Date.parse(header) - Date.now()) / 1000;
  const isBadPatch = status.details?.causes?.some(({ field }) => field === "patch");
  const shortened = isBadPatch ? withoutQuotedObject(status) : status;
  return new ApiError(
    action,
    mayQuote ? withoutValues(status) : shortened,
    Number.isNaN(seconds) ? undefined : seconds,
  );
}
