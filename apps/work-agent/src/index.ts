export { startAgent, type Agent, type AgentOptions } from "./agent.ts";
export { RECORDS, type AppliedManifestWork } from "./api.ts";
export { CRDS } from "./crds.ts";
export type { CreateDriver, DriverOptions, WorkDriver } from "./drivers/driver.ts";
