export { SEARCH_PATH } from "./api/server.ts";
export { CLUSTER_ANNOTATION } from "./catalog/row.ts";
export { startFleetSearch, type FleetSearch, type FleetSearchOptions } from "./fleet-search.ts";
export { HUB_CRDS } from "./hub/crds.ts";
export { registerCluster, type Registration } from "./hub/register.ts";
