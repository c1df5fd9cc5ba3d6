import { readWorkSpec, type WorkSpec } from "@kubeloom/manifest-work";
import { mapping } from "../shape.ts";

// On the wire the manifests are at the top, and the spec's "executor" is spelt "executer".

export function encodeSpec({ workload, deleteOption, manifestConfigs, executor }: WorkSpec = {}): unknown {
  return { manifests: workload?.manifests, deleteOption, manifestConfigs, executer: executor };
}

/** Fields that the wire format lacks, "executor" among them, are passed on unchecked for the agent to judge. */
export function decodeSpec(data: unknown): WorkSpec {
  const { manifests, executer, executor, ...others } = mapping(data, "The content", false);
  const spec = readWorkSpec({ ...others, executor: executer, workload: { manifests } });
  return { ...spec, executor: executor ?? spec.executor };
}
