export { Controller } from "./controller.ts";
export type {
  ControllerOptions,
  ControllerRunOptions,
  ControllerStatus,
  Watch,
  Watchable,
  WatchOptions,
  WatchStatus,
} from "./controller.ts";
export { annotationsChanged, anyOf, changed, generationChanged, labelsChanged, type Filter } from "./filters.ts";
export { findCondition, setCondition, timestamp, type Condition, type ConditionUpdate } from "./helpers/conditions.ts";
export { EventRecorder, type EventRecorderOptions } from "./helpers/events.ts";
export {
  addFinalizer,
  hasFinalizer,
  removeFinalizer,
  withFinalizer,
  type FinalizerSteps,
} from "./helpers/finalizers.ts";
export type { Patchable } from "./helpers/guarded-patch.ts";
export { controllerOf, isOwnedBy, ownerReference, withOwner } from "./helpers/owner-references.ts";
export { mergePatch, patchStatus, type StatusUpdate } from "./helpers/status.ts";
export type { LeaderOptions } from "./leader/election.ts";
export { LeadershipLostError, runAsLeader } from "./leader/run-as-leader.ts";
export type { Logger } from "./logger.ts";
export { runOperator, type OperatorOptions } from "./operator/run-operator.ts";
export { TerminalError } from "./reconcile.ts";
export type { ControllerObserver, Outcome, ReconcileContext, Reconciler, ReconcileResult } from "./reconcile.ts";
