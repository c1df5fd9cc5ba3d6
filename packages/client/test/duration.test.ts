import { expect, test } from "vitest";
import { parseDuration } from "../src/duration.ts";

test.each([
  ["0", 0],
  ["-0", 0],
  ["30s", 30_000],
  ["1h30m", 5_400_000],
  ["1m5ms", 60_005],
  ["1s1h1s", 3_602_000],
  ["1.5h", 5_400_000],
  [".5s", 500],
  ["5.s", 5000],
  ["+5s", 5000],
  ["-1m30s", -90_000],
  ["2000000ns", 2],
  ["2000us", 2],
  ["2000\u00b5s", 2],
  ["2000\u03bcs", 2],
  ["2562047h", 2_562_047 * 3_600_000],
])("%s is %d ms", (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each([
  "",
  "-",
  "10",
  "1m30",
  "s",
  ".s",
  "1d",
  "1S",
  "1 s",
  " 1s",
  "1s\n",
  "1.2.3s",
  "1e3s",
  "1m-3s",
  "--1s",
  "2562048h",
])("%j is no duration", (text) => expect(parseDuration(text)).toBeUndefined());
