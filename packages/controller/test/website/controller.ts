import { kind, type Client, type Wire } from "@kubeloom/client";
import { Controller, patchStatus, setCondition, withFinalizer, withOwner } from "@kubeloom/controller";
import { InformerPool } from "@kubeloom/informer";
import type { V1Deployment } from "@kubernetes/client-node";
import { Website } from "./website.ts";

const Deployment = kind<V1Deployment>({ apiVersion: "apps/v1", kind: "Deployment" });

function deploymentFor(site: Wire<Website>): Wire<V1Deployment> {
  const labels = { "example.com/website": site.metadata!.uid! };
  const template = { metadata: { labels }, spec: { containers: [{ name: "web", image: site.spec.image }] } };
  const spec = { replicas: site.spec.replicas, selector: { matchLabels: labels }, template };
  return withOwner({ metadata: { name: site.metadata!.name }, spec }, site);
}

/** `dns` stands for anything outside the cluster that must be cleaned up. */
export function websiteController(client: Client, dns: Set<string>): Controller<Wire<Website>> {
  const pool = new InformerPool(client);
  const [websites, deployments] = [client.resource(Website), client.resource(Deployment)];
  return new Controller({
    pool,
    for: Website,
    owns: [Deployment],
    async reconcile(key, { signal }) {
      const website = await pool.get(Website, key, { signal });
      if (!website) return;
      return withFinalizer(websites, website, "example.com/dns", {
        signal,
        cleanup: () => void dns.delete(key),
        async apply(site) {
          dns.add(key);
          const { status } = await deployments.apply(deploymentFor(site), {
            fieldManager: "website",
            force: true,
            signal,
          });
          const up = (status?.readyReplicas ?? 0) >= site.spec.replicas;
          const ready = { type: "Ready", status: up, reason: up ? "Available" : "Progressing" };
          await patchStatus(
            websites,
            site,
            (now) => ({ conditions: setCondition(now.status?.conditions, ready, site) }),
            { signal },
          );
        },
      });
    },
  });
}
