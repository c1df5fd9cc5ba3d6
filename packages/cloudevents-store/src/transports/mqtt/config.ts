import { readFile } from "node:fs/promises";
import { createSecureContext } from "node:tls";
import { KubeError } from "@kubeloom/client";
import { messageOf } from "@kubeloom/client/internal";
import { parseAllDocuments, visit } from "yaml";
import { fields, invalid, matching, text, type Shape } from "../../shape.ts";
import { topicsShape, type Topics } from "./topics.ts";

/** The keys of Open Cluster Management's MQTT config file. */
export interface MqttConfig {
  /** `host:port`. */
  readonly brokerHost: string;
  readonly topics: Topics;
  readonly username?: string | undefined;
  readonly password?: string | undefined;
  /** In seconds. A dead link is noticed after one and a half times this. The default is 10. */
  readonly keepAlive?: number | undefined;
  /** As Go writes durations, such as `1m30s`. The default is `60s`. */
  readonly dialTimeout?: string | undefined;
  readonly pubQoS?: 0 | 1 | 2 | undefined;
  readonly subQoS?: 0 | 1 | 2 | undefined;
  /** Any of these six turns TLS on. Files are read again for each connection. Data is base64, and wins over a file. */
  readonly caFile?: string | undefined;
  readonly caData?: string | undefined;
  readonly clientCertFile?: string | undefined;
  readonly clientCertData?: string | undefined;
  readonly clientKeyFile?: string | undefined;
  readonly clientKeyData?: string | undefined;
}

const UNIT_MS: Readonly<Record<string, number>> = {
  "": 1e-6,
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};

/** A bare number counts nanoseconds, as it does in Go. */
export function durationMs(duration: string): number {
  let total = 0;
  for (const [, amount, unit = ""] of duration.matchAll(/([\d.]+)(\D*)/g))
    total += Number(amount) * (UNIT_MS[unit] ?? NaN);
  return total;
}

function upTo(max: number): Shape<number> {
  return (value, path) => {
    if (!/^\d+$/.test(String(value)) || Number(value) > max)
      throw invalid(path, `must be a whole number from 0 to ${max}`);
    return Number(value);
  };
}

const duration: Shape<string> = (value, path, strict) => {
  if (!/^\d/.test(text(value, path, strict)) || !(durationMs(value as string) >= 1))
    throw invalid(path, "must be a duration, such as 30s");
  return value as string;
};

const address: Shape<string> = (value, path, strict) => {
  const port = Number(/^(?:[\w.-]+|\[[\da-f:.]+\]):(\d+)$/i.exec(text(value, path, strict))?.[1]);
  if (!(port > 0 && port < 65_536)) throw invalid(path, "must be host:port, with no scheme");
  return value as string;
};

const base64 = matching(/^[\w+/=\s]*$/, "base64");
const configShape = fields(
  {
    brokerHost: address,
    topics: topicsShape,
    username: text,
    password: text,
    keepAlive: upTo(65_535),
    dialTimeout: duration,
    pubQoS: upTo(2),
    subQoS: upTo(2),
    caFile: text,
    caData: base64,
    clientCertFile: text,
    clientCertData: base64,
    clientKeyFile: text,
    clientKeyData: base64,
  },
  ["brokerHost", "topics"],
);

/** Unknown keys are refused: a misspelt `caFile` would leave the link in clear text. */
export function checkConfig(value: unknown): MqttConfig {
  const config = configShape(value ?? {}, "", true) as MqttConfig;
  if (!(config.clientCertData || config.clientCertFile) !== !(config.clientKeyData || config.clientKeyFile))
    throw invalid("A client certificate and its key", "must be given together");
  return config;
}

async function read(file: string, what: string): Promise<Buffer> {
  try {
    return await readFile(file);
  } catch (cause) {
    throw new KubeError("BAD_CONFIG", `Cannot read ${what} ${file} (${(cause as NodeJS.ErrnoException).code}).`, {
      cause,
    });
  }
}

/** The PEM for a TLS connection, or undefined for a link in clear text. */
export async function readTls(config: MqttConfig): Promise<{ ca?: Buffer; cert?: Buffer; key?: Buffer } | undefined> {
  const [ca, cert, key] = await Promise.all(
    (["ca", "clientCert", "clientKey"] as const).map(async (name) => {
      const [data, file] = [config[`${name}Data`], config[`${name}File`]];
      const pem = data ? Buffer.from(data, "base64") : file ? await read(file, `${name}File`) : undefined;
      if (pem?.includes("-----BEGIN ") === false) throw invalid(name + (data ? "Data" : "File"), "holds no PEM");
      return pem;
    }),
  );
  return (ca ?? cert) ? { ca, cert, key } : undefined;
}

function parse(content: string): unknown {
  if (content.includes("\0")) throw invalid("It", "is not UTF-8 text; save it as UTF-8");
  const values = parseAllDocuments(content, { merge: true }).flatMap((document) => {
    const [error] = document.errors;
    // The parser's own message quotes the line, which may hold the password.
    if (error)
      throw invalid(
        "It",
        `is not valid YAML or JSON: ${error.code.toLowerCase().replaceAll("_", " ")} at line ${error.linePos?.[0].line}`,
      );
    // Every value is taken as it was typed, so that a password may be 007 or true.
    visit(document, {
      Scalar(_, node) {
        if (typeof node.value === "number" || typeof node.value === "boolean") node.value = node.source;
      },
    });
    try {
      return [document.toJS() as unknown].filter((value) => value !== null);
    } catch {
      throw invalid("It", "has an alias that cannot be resolved; put a value that starts with * in quotes");
    }
  });
  if (values.length > 1) throw invalid("It", "holds several YAML documents");
  return values[0];
}

/** Reads and checks a config file, YAML or JSON, and the certificates that it names. Rejects with BAD_CONFIG. */
export async function loadMqttConfig(file: string): Promise<MqttConfig> {
  const content = new TextDecoder().decode(await read(file, "the MQTT config"));
  try {
    const config = checkConfig(parse(content));
    const tls = await readTls(config);
    if (tls) createSecureContext(tls);
    return config;
  } catch (error) {
    throw new KubeError("BAD_CONFIG", `MQTT config ${file}: ${messageOf(error)}`);
  }
}
