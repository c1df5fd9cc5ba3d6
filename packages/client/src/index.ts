export { Client, connect, type ClientOptions, type Scope } from "./client.ts";
export type { KubeConfigLike } from "./config/client-node.ts";
export type {
  ClientConfig,
  CredentialsCallback,
  ExecConfig,
  Impersonation,
  ProvidedCredentials,
} from "./config/config.ts";
export { listContexts, loadConfig, type KubeconfigOptions } from "./config/kubeconfig.ts";
export type { ApiResource, Discovery, DiscoveryResult } from "./discovery.ts";
export { ApiError, hasCode, KubeError, type ErrorCode, type ErrorHandler, type Status } from "./errors.ts";
export { kind, type Kind, type ResourceName } from "./kind.ts";
export { pathSegment, type QueryParameters, type ResolvedName } from "./paths.ts";
export type { RequestOptions } from "./requester.ts";
export type * from "./resource-options.ts";
export type { Resource } from "./resource.ts";
export { retryOnConflict } from "./retry-on-conflict.ts";
export type { ByteStream } from "./transport/byte-stream.ts";
export type { RateLimit } from "./transport/transport.ts";
export type { WarningHandler } from "./transport/warnings.ts";
export { edit, typeOf } from "./wire.ts";
export type { Editable, KubeObject, ObjectMeta, OwnerReference, Unstructured, Wire } from "./wire.ts";
export type { ResourceWrite, Write } from "./writes.ts";
