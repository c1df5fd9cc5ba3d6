import { connect, type KubeconfigOptions } from "@kubeloom/client";
import { sleep } from "@kubeloom/client/internal";
import { loadPods, startCluster } from "@kubeloom/testing";
import { Tally } from "./pods/tally.ts";
import { frame, Panel, progressBar } from "./pods/view.ts";
import { churn, demoPods, POD_COUNT } from "./pods/workload.ts";

const TERMINAL_FRAME_MS = 200;
/** Without a terminal, the made-up cluster is shown this often, a second apart. */
const PRINTED_FRAMES = 3;

interface PodsDemoOptions {
  readonly signal: AbortSignal;
  readonly interactive: boolean;
  /** The user's own cluster, which is only read. */
  readonly own: KubeconfigOptions | undefined;
}

/** Syncs a cluster's pods and shows them. `activity` begins after the sync, and goes on while they are shown. */
async function showPods(
  access: KubeconfigOptions,
  { signal, interactive }: PodsDemoOptions,
  activity?: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const client = await connect({ ...access, signal });
  try {
    console.log(`Syncing the pods of ${client.url}`);
    const began = performance.now();
    const tally = new Tally(client);
    await tally.pods.ready({ failFast: true });
    const seconds = ((performance.now() - began) / 1000).toFixed(2);
    console.log(`Synced in ${seconds} s.${interactive ? " Ctrl-C ends the demo." : ""}`);

    const draw = async (): Promise<void> => {
      const panel = new Panel(interactive);
      const printedFrames = activity ? PRINTED_FRAMES : 1;
      const frames = interactive ? Infinity : printedFrames;
      for (let shown = 0; shown < frames; shown++) {
        if (shown > 0) await sleep(interactive ? TERMINAL_FRAME_MS : 1000, client.closed);
        await tally.queue.idle();
        const height = interactive && process.stdout.rows > 0 ? process.stdout.rows : Infinity;
        panel.show(frame(tally, height));
      }
    };
    if (activity) await Promise.race([draw(), activity(client.closed)]);
    else await draw();
  } finally {
    await client.close();
  }
}

async function showMadeUpPods(options: PodsDemoOptions): Promise<void> {
  const { signal, interactive } = options;
  console.log("Starting etcd and kube-apiserver. The first run downloads them.");
  const cluster = await startCluster({ signal });
  try {
    const panel = new Panel(interactive);
    const step = POD_COUNT / (interactive ? 100 : 4);
    const onProgress = (done: number): void => {
      if (done % step === 0) panel.show([progressBar(done, POD_COUNT)]);
    };
    onProgress(0);
    await loadPods(cluster, demoPods(), { signal, onProgress });
    await showPods({ kubeconfig: cluster.kubeconfig }, options, (ending) => churn(cluster, ending));
  } finally {
    await cluster.stop();
  }
}

/** Pods by node and phase, live, through an informer, an index and a queue. */
export async function podsDemo(options: PodsDemoOptions): Promise<void> {
  try {
    await (options.own ? showPods(options.own, options) : showMadeUpPods(options));
  } catch (error) {
    // Ctrl-C reaches the servers too, so whatever was under way fails.
    if (!options.signal.aborted) throw error;
  }
}
