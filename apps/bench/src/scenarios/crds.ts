import type { BenchOptions } from "../scenario.ts";

export { measureCrdSync as worker } from "./crds/sync-cost.ts";

export async function run(options: BenchOptions): Promise<void> {
  // Not at the top, so that a worker's memory does not hold the test servers' code.
  const [{ syncTable }, { arrivalTable }] = await Promise.all([
    import("./crds/sync-table.ts"),
    import("./crds/arrival.ts"),
  ]);
  await arrivalTable(options);
  await syncTable(options);
}
