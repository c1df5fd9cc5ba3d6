import { isUtf8 } from "node:buffer";
import { DELIMITED, malformed, VARINT, type Reader } from "./reader.ts";
import { Unreadable } from "./unreadable.ts";

// Each of these reads from the reader's position to `to`, and gives the value as the server's JSON has it.

const REPLACEMENT = "\ufffd";
/** The well-formed sequences of UTF-8 past ASCII, as in RFC 3629, with each byte as one character. */
const SEQUENCES = [
  /[\xc2-\xdf][\x80-\xbf]/,
  /(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]/,
  /(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{2}/,
];
const NON_ASCII = new RegExp(`(${SEQUENCES.map(({ source }) => source).join("|")})|[\\x80-\\xff]`, "g");
/** The seconds at which the years 0 and 10000 begin. */
const FIRST_SECOND = -62_167_219_200;
const END_SECOND = 253_402_300_800;
const DAY_SECONDS = 86_400;
const TWO_DIGITS = Array.from({ length: 60 }, (_, number) => String(number).padStart(2, "0"));
const MAX_DATES = 2048;

const dates = new Map<number, string>();

export function readText({ bytes, at }: Reader, to: number): string {
  const text = bytes.toString("utf8", at, to);
  const isDamaged = text.includes(REPLACEMENT) && !isUtf8(bytes.subarray(at, to));
  return isDamaged ? replacingEachBadByte(bytes.subarray(at, to)) : text;
}

/** A message that was cut inside a character is such text. Go replaces each stray byte, and Node a whole run. */
function replacingEachBadByte(bytes: Buffer): string {
  const repaired = bytes
    .toString("latin1")
    .replaceAll(NON_ASCII, (_, character?: string) => character ?? "\xef\xbf\xbd");
  return Buffer.from(repaired, "latin1").toString();
}

/** Reads field `number` if it comes next. */
function optionalNumber(reader: Reader, number: number, to: number): number {
  if (reader.at >= to || reader.bytes[reader.at] !== number * 8 + VARINT) return 0;
  reader.at++;
  return reader.varint();
}

/** Moves to the content of field `number`, which must be the last if it is there at all. */
export function enterLastField(reader: Reader, number: number, to: number): void {
  if (reader.at === to) return;
  if (reader.varint() !== number * 8 + DELIMITED || reader.endOfValue(to) !== to) throw malformed();
}

export function readTime(reader: Reader, to: number, withMicroseconds: boolean): string | null {
  if (reader.at === to) return null;
  const seconds = optionalNumber(reader, 1, to);
  const nanoseconds = optionalNumber(reader, 2, to);
  if (reader.at !== to) throw malformed();
  if (!(seconds >= FIRST_SECOND && seconds < END_SECOND && nanoseconds >= 0 && nanoseconds < 1e9))
    throw new Unreadable("a time out of range");
  const day = Math.floor(seconds / DAY_SECONDS);
  const ofDay = seconds - day * DAY_SECONDS;
  const clock = `${TWO_DIGITS[Math.floor(ofDay / 3600)]}:${TWO_DIGITS[Math.floor(ofDay / 60) % 60]}:${TWO_DIGITS[ofDay % 60]}`;
  const fraction = withMicroseconds ? `.${String(Math.floor(nanoseconds / 1000)).padStart(6, "0")}` : "";
  // A join gives one flat string, where `+` would keep all its pieces alive.
  return [dateOf(day), clock, fraction, "Z"].join("");
}

/** Such as "2027-01-05T". A Date is slow to print, and a cluster's times fall on few days. */
function dateOf(day: number): string {
  let date = dates.get(day);
  if (date === undefined) {
    date = new Date(day * DAY_SECONDS * 1000).toISOString().slice(0, "YYYY-MM-DDT".length);
    if (dates.size >= MAX_DATES) dates.clear();
    dates.set(day, date);
  }
  return date;
}

export function readQuantity(reader: Reader, to: number): string {
  enterLastField(reader, 1, to);
  return readText(reader, to) || "0";
}

export function readIntOrString(reader: Reader, to: number): number | string {
  const isString = optionalNumber(reader, 1, to) === 1;
  const number = optionalNumber(reader, 2, to);
  enterLastField(reader, 3, to);
  return isString ? readText(reader, to) : number;
}

export function readStrings(reader: Reader, to: number): readonly string[] | null {
  const strings: string[] = [];
  while (reader.at < to) {
    if (reader.varint() !== 8 + DELIMITED) throw malformed();
    const end = reader.endOfValue(to);
    strings.push(readText(reader, end));
    reader.at = end;
  }
  return strings.length > 0 ? Object.freeze(strings) : null;
}
