import { kind, type Client, type Wire } from "@kubeloom/client";
import { createInformer, type Informer } from "@kubeloom/informer";
import { WorkQueue } from "@kubeloom/workqueue";
import type { V1Pod } from "@kubernetes/client-node";

export const PHASES = ["Pending", "Running", "Succeeded", "Failed", "Unknown"] as const;

const Pod = kind<V1Pod>({ apiVersion: "v1", kind: "Pod" });

function nodeOf(pod: Wire<V1Pod>): string {
  return pod.spec?.nodeName ?? "(unscheduled)";
}

/** Pods by node and phase. The informer's events queue a node, and a worker counts that node again from the index. */
export class Tally {
  readonly pods: Informer<Wire<V1Pod>, "node">;
  readonly queue: WorkQueue<string>;
  /** For each node, its pods in each of PHASES. */
  readonly nodes = new Map<string, readonly number[]>();
  /** Events since the first list. */
  changes = 0;
  recounts = 0;

  /** It ends with the client. Failures show in the informer's status. */
  constructor(client: Client) {
    this.pods = createInformer(client, Pod, {
      managedFields: "drop",
      indexes: { node: (pod) => [nodeOf(pod)] },
      onError: () => {},
    });
    this.queue = new WorkQueue<string>({ signal: client.closed });
    this.pods.subscribe(({ object, previous, initial }) => {
      if (!initial) this.changes++;
      if (previous) this.queue.add(nodeOf(previous));
      this.queue.add(nodeOf(object));
    });
    void this.queue.run((node) => this.#recount(node));
  }

  #recount(node: string): void {
    const phases = this.pods.byIndex("node", node).map((pod) => pod.status?.phase ?? "Unknown");
    const counts = PHASES.map((phase) => phases.filter((each) => each === phase).length);
    if (phases.length > 0) this.nodes.set(node, counts);
    else this.nodes.delete(node);
    this.recounts++;
  }
}
