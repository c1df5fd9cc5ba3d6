import assert from "node:assert/strict";
import { integerFlag, runCommand } from "@kubeloom/command";

await runCommand("consumer", async (signal) => {
  assert.equal(signal.aborted, false);
  assert.equal(integerFlag("times", "3"), 3);
  console.log("command works");
});
