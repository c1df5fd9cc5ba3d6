import type { Scenario } from "../scenario.ts";

/** Each is loaded only when asked for, so that a worker's memory holds nothing of the others. */
export const SCENARIOS: Readonly<Record<string, { about: string; load: () => Promise<Scenario> }>> = {
  // One entry for each scenario.
};
