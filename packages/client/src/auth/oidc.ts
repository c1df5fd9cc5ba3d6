import { fromBase64, parseUrl, type CredentialsCallback } from "../config/config.ts";
import { ApiError, KubeError, messageOf } from "../errors.ts";
import { parseJson } from "../json.ts";
import { SharedWork } from "../shared-work.ts";
import { readBytes } from "../transport/byte-stream.ts";
import { isLoopback } from "../transport/proxy.ts";
import { Transport } from "../transport/transport.ts";

/** A token counts as expired this much early, in case the server's clock is ahead. */
const CLOCK_SKEW_MS = 10_000;
const REQUEST_LIMIT_MS = 15_000;
const MAX_ANSWER_BYTES = 1 << 20;

/** The `config` of an oidc `auth-provider`, under the kubeconfig's own names. */
export type OidcSettings = Readonly<Record<string, string | undefined>>;

export interface OidcTokens {
  readonly "id-token": string;
  readonly "refresh-token": string;
}

/** Where the tokens are kept. A refresh token may be good for one use, so all who hold it must see its successor. */
export interface OidcStore {
  /** For messages. */
  readonly description: string;
  readonly initial: OidcSettings;
  read(): Promise<OidcSettings | undefined>;
  save(tokens: OidcTokens): Promise<void>;
  /** The signal ends the wait for a turn, not the work. */
  exclusively<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T>;
}

/** By `Date.now()`; 0 for a token that is missing or no JWT. */
function usableUntil(idToken = ""): number {
  try {
    const claims = Buffer.from(idToken.split(".")[1] ?? "", "base64url").toString();
    return (Number(parseJson<{ exp?: number }>(claims, "The id-token").exp) || 0) * 1000 - CLOCK_SKEW_MS;
  } catch {
    return 0;
  }
}

function required(settings: OidcSettings, field: string): string {
  const value = settings[field];
  if (!value) throw new Error(`it has no ${field}`);
  return value;
}

/** One request to the identity provider: a POST of `form`, or else a GET. */
async function ask<T>(settings: OidcSettings, address: string, form?: URLSearchParams, login?: string): Promise<T> {
  const url = parseUrl(address, "The identity provider's address", ["https", "http"]);
  if (url.protocol === "http:" && !isLoopback(url)) throw new Error("the identity provider does not use TLS");
  const ca = fromBase64(settings["idp-certificate-authority-data"]);
  const transport = new Transport({ server: url.origin, ca, caFile: settings["idp-certificate-authority"] }, {});
  try {
    const response = await transport.send({
      method: form ? "POST" : "GET",
      path: url.pathname + url.search,
      headers: {
        accept: "application/json",
        ...(form && { "content-type": "application/x-www-form-urlencoded" }),
        ...(login && { authorization: `Basic ${btoa(login)}` }),
      },
      body: form?.toString(),
      action: `use ${url.origin}${url.pathname}`,
      signal: AbortSignal.timeout(REQUEST_LIMIT_MS),
      retry: false,
    });
    return parseJson<T>((await readBytes(response, MAX_ANSWER_BYTES)).toString(), "The identity provider's answer");
  } finally {
    transport.close();
  }
}

async function redeem(settings: OidcSettings): Promise<OidcTokens> {
  const refreshToken = required(settings, "refresh-token");
  const [id, secret = ""] = [required(settings, "client-id"), settings["client-secret"]];
  const issuer = required(settings, "idp-issuer-url").replace(/\/$/, "");
  const { token_endpoint: endpoint = "" } = await ask<{ token_endpoint?: string }>(
    settings,
    `${issuer}/.well-known/openid-configuration`,
  );

  type Answer = { id_token?: string; refresh_token?: string };
  const form = new URLSearchParams({ grant_type: "refresh_token", refresh_token: refreshToken });
  let answer;
  try {
    answer = await ask<Answer>(settings, endpoint, form, `${encodeURIComponent(id)}:${encodeURIComponent(secret)}`);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // OAuth allows the client's login in the header or in the form, and some providers take only one.
    form.set("client_id", id);
    if (secret) form.set("client_secret", secret);
    answer = await ask<Answer>(settings, endpoint, form);
  }
  if (!answer.id_token) throw new Error("the identity provider returned no id_token");
  return { "id-token": answer.id_token, "refresh-token": answer.refresh_token || refreshToken };
}

/** Gives the id-token, and refreshes it once it has expired. A refresh is never cut short, as that could lose its tokens. */
export function oidcCredentials(store: OidcStore): CredentialsCallback {
  let settings = store.initial;
  let expiresAt = usableUntil(settings["id-token"]);
  /** What the store held when we last looked. Tokens that could not be saved are newer than that. */
  let lastStored = JSON.stringify(settings);
  let refreshing: SharedWork<void> | undefined;

  async function refresh(): Promise<void> {
    const stored = await store.read();
    if (stored && JSON.stringify(stored) !== lastStored) {
      settings = stored;
      lastStored = JSON.stringify(stored);
    }
    if (Date.now() >= usableUntil(settings["id-token"])) {
      const tokens = await redeem(settings);
      settings = { ...settings, ...tokens };
      await store.save(tokens).catch((error: unknown) => {
        console.error("kubeloom: cannot save the new OIDC tokens in %s: %s", store.description, messageOf(error));
      });
    }
    expiresAt = usableUntil(settings["id-token"]);
  }

  return async ({ signal }) => {
    if (Date.now() >= expiresAt) {
      if (!refreshing || refreshing.over)
        refreshing = new SharedWork((unwanted) => store.exclusively(refresh, unwanted));
      await refreshing.wait(signal).catch((cause: unknown) => {
        signal.throwIfAborted();
        const message = `The OIDC id-token in ${store.description} has expired and cannot be refreshed: ${messageOf(cause)}`;
        throw new KubeError("CREDENTIALS_FAILED", message, { cause });
      });
    }
    return { token: settings["id-token"] };
  };
}
