import { Client } from "@kubeloom/client";
import type { Logger } from "@kubeloom/controller";
import { startKcp, type TestKcp } from "@kubeloom/testing";
import { EXPORT_NAME, NOTE, NOTE_CRD } from "./api.ts";

const WORKSPACES = ["alpha", "beta", "gamma"];
const TOPICS = { freeze: "release", rollout: "release", menu: "lunch" };

/** Starts two shards on loopback, with a few workspaces that hold notes of the same names. */
export async function startStandIn(logger: Logger): Promise<TestKcp> {
  logger.info({}, "Starting the stand-in for kcp. The first run downloads etcd and kube-apiserver.");
  const kcp = await startKcp({ shards: 2, exportName: EXPORT_NAME, crds: [NOTE_CRD], claims: ["configmaps"] });
  for (const [at, workspace] of WORKSPACES.entries()) {
    await kcp.createCluster({ name: workspace, shard: at % kcp.shards.length });
    await kcp.bind(workspace);
    const client = new Client({ server: kcp.clusterUrl(workspace), ca: kcp.ca, token: kcp.token });
    for (const [name, topic] of Object.entries(TOPICS)) {
      const spec = { topic, text: `The ${name} of ${workspace}.` };
      await client.resource(NOTE).create({ metadata: { namespace: "default", name }, spec });
    }
    await client.close();
    const look = `kubectl --kubeconfig ${kcp.kubeconfig} --server ${client.url} get notes,configmaps -o yaml`;
    logger.info({ workspace, kubeconfig: kcp.kubeconfig, server: client.url }, `To look inside: ${look}`);
  }
  return kcp;
}
