import type { Wire } from "@kubeloom/client";
import { inParallel, type TestCluster } from "@kubeloom/testing";
import type { V1PodTemplateSpec } from "@kubernetes/client-node";

const APPS = [
  { namespace: "shop", name: "checkout", replicas: 3 },
  { namespace: "shop", name: "catalog", replicas: 2 },
  { namespace: "shop", name: "cart", replicas: 2 },
  { namespace: "payments", name: "ledger", replicas: 2 },
  { namespace: "payments", name: "fraud-check", replicas: 1 },
];

function template(app: string): Wire<V1PodTemplateSpec> {
  return { metadata: { labels: { app } }, spec: { containers: [{ name: app, image: `example.com/${app}:1.4.2` }] } };
}

/** No kubelet runs, so the pod's status is written here. Returns its name. */
export async function addPod(cluster: TestCluster, namespace: string, app: string, phase = "Running"): Promise<string> {
  const { metadata, spec } = template(app);
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  const pod = { metadata: { ...metadata, generateName: `${app}-` }, spec };
  const { name } = (await cluster.request<{ metadata: { name: string } }>("POST", pods, pod)).metadata;
  await cluster.request("PATCH", `${pods}/${name}/status`, { status: { phase } });
  return name;
}

/** A small shop: a Deployment, a Service and pods for each of its apps. */
export async function loadWorkloads(cluster: TestCluster): Promise<void> {
  await inParallel(new Set(APPS.map(({ namespace }) => namespace)), (name) => cluster.createNamespace(name));
  await inParallel(APPS, async ({ namespace, name, replicas }) => {
    const metadata = { name, labels: { app: name } };
    const deployments = `/apis/apps/v1/namespaces/${namespace}/deployments`;
    const spec = { replicas, selector: { matchLabels: metadata.labels }, template: template(name) };
    await cluster.request("POST", deployments, { metadata, spec });
    await cluster.request("PATCH", `${deployments}/${name}/status`, { status: { replicas, readyReplicas: replicas } });
    const service = { metadata, spec: { selector: metadata.labels, ports: [{ port: 80 }] } };
    await cluster.request("POST", `/api/v1/namespaces/${namespace}/services`, service);
    await inParallel(Array(replicas).keys(), () => addPod(cluster, namespace, name));
  });
}
