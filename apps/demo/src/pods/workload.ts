import { sleep } from "@kubeloom/client/internal";
import { samplePods, seededRandom, type SamplePod, type TestCluster } from "@kubeloom/testing";

export const POD_COUNT = 2000;
const NODE_COUNT = 10;
/** So many of the pods keep ending and being replaced. */
const RESTLESS = 60;

/** Sample pods, spread unevenly over a few nodes. */
export function* demoPods(count = POD_COUNT): Generator<SamplePod> {
  const random = seededRandom(1);
  for (const pod of samplePods(count)) {
    const nodeName = `node-${Math.floor(random() ** 1.3 * NODE_COUNT)}`;
    yield { ...pod, spec: { ...pod.spec, nodeName } };
  }
}

/** Stands in for kubelets and ReplicaSets until the signal aborts: pods end, are replaced, wait, and run again. */
export async function churn(cluster: TestCluster, signal: AbortSignal): Promise<void> {
  const pause = (meanMs: number): Promise<void> => sleep(Math.random() * 2 * meanMs, signal);
  const live = async (pod: SamplePod): Promise<void> => {
    const path = `/api/v1/namespaces/${pod.metadata.namespace}/pods/${pod.metadata.name}`;
    const enter = (phase: string): Promise<unknown> =>
      cluster.request("PATCH", `${path}/status`, { status: { phase } });
    for (;;) {
      await pause(2000);
      await enter(Math.random() < 0.7 ? "Succeeded" : "Failed");
      await pause(1500);
      await cluster.request("DELETE", `${path}?gracePeriodSeconds=0`);
      await cluster.request("POST", path.slice(0, path.lastIndexOf("/")), pod);
      await pause(1500);
      await enter("Running");
    }
  };
  await Promise.all([...demoPods(RESTLESS)].map(live));
}
