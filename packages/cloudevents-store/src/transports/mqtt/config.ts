import { readFile } from "node:fs/promises";
import { createSecureContext } from "node:tls";
import { KubeError } from "@kubeloom/client";
import { messageOf, parseDuration, parseYaml } from "@kubeloom/client/internal";
import { visit } from "yaml";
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

/** NaN if it is no duration. A bare number counts nanoseconds, as it does in upstream's config. */
export function timeoutMs(timeout: string): number {
  return parseDuration(/^[\d.]+$/.test(timeout) ? `${timeout}ns` : timeout) ?? NaN;
}

function upTo(max: number): Shape<number> {
  return (value, path) => {
    if (!/^\d+$/.test(String(value)) || Number(value) > max)
      throw invalid(path, `must be a whole number from 0 to ${max}`);
    return Number(value);
  };
}

const duration: Shape<string> = (value, path, strict) => {
  const given = text(value, path, strict);
  if (timeoutMs(given) >= 1) return given;
  throw invalid(path, "must be a duration, such as 30s");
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
  const hasCertificate = Boolean(config.clientCertData || config.clientCertFile);
  const hasKey = Boolean(config.clientKeyData || config.clientKeyFile);
  if (hasCertificate !== hasKey) throw invalid("A client certificate and its key", "must be given together");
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

async function readPem(config: MqttConfig, name: "ca" | "clientCert" | "clientKey"): Promise<Buffer | undefined> {
  const key = config[`${name}Data`] ? (`${name}Data` as const) : (`${name}File` as const);
  const given = config[key];
  if (!given) return undefined;
  const pem = key === `${name}Data` ? Buffer.from(given, "base64") : await read(given, key);
  if (!pem.includes("-----BEGIN ")) throw invalid(key, "holds no PEM");
  return pem;
}

/** The PEM for a TLS connection, or undefined for a link in clear text. */
export async function readTls(config: MqttConfig): Promise<{ ca?: Buffer; cert?: Buffer; key?: Buffer } | undefined> {
  const [ca, cert, key] = await Promise.all([
    readPem(config, "ca"),
    readPem(config, "clientCert"),
    readPem(config, "clientKey"),
  ]);
  return ca || cert ? { ca, cert, key } : undefined;
}

async function parse(bytes: Uint8Array): Promise<unknown> {
  const values = (await parseYaml(bytes, "It")).map((document) => {
    // Every value is taken as it was typed, so that a password may be 007 or true.
    visit(document.tree, {
      Scalar(_, node) {
        if (typeof node.value === "number" || typeof node.value === "boolean") node.value = node.source;
      },
    });
    return document.value();
  });
  if (values.length > 1) throw invalid("It", "holds several YAML documents");
  return values[0];
}

/** Reads and checks a config file, YAML or JSON, and the certificates that it names. Rejects with BAD_CONFIG. */
export async function loadMqttConfig(file: string): Promise<MqttConfig> {
  const bytes = await read(file, "the MQTT config");
  try {
    const config = checkConfig(await parse(bytes));
    const tls = await readTls(config);
    // Throws for a key that cannot be read, or that does not fit its certificate.
    if (tls) createSecureContext(tls);
    return config;
  } catch (error) {
    throw new KubeError("BAD_CONFIG", `MQTT config ${file}: ${messageOf(error)}`);
  }
}
