import { connect } from "@kubeloom/client";
import { startCluster } from "@kubeloom/testing";
import { expect, test } from "vitest";
import { websiteController } from "./controller.ts";
import { Website, websiteCrd } from "./website.ts";

test("a website gets a deployment, becomes ready, and is cleaned up", { timeout: 300_000 }, async () => {
  await using cluster = await startCluster();
  await cluster.installCrd(websiteCrd);
  await using client = await connect({ kubeconfig: cluster.kubeconfig });
  const dns = new Set<string>();
  await using controller = websiteController(client, dns);
  void controller.run();

  const websites = client.resource(Website);
  const deployments = client.resource({ apiVersion: "apps/v1", kind: "Deployment" });
  const conditions = async () => (await websites.get("default/blog")).status?.conditions;
  await websites.create({ metadata: { namespace: "default", name: "blog" }, spec: { image: "nginx", replicas: 2 } });
  await expect.poll(conditions, { timeout: 10_000 }).toMatchObject([{ status: "False", observedGeneration: 1 }]);
  expect(dns).toContain("default/blog");

  // No controller manager runs here, so the test plays its part.
  await deployments.patch("default/blog", { status: { replicas: 2, readyReplicas: 2 } }, { subresource: "status" });
  await expect.poll(conditions, { timeout: 10_000 }).toMatchObject([{ status: "True", reason: "Available" }]);

  await websites.delete("default/blog");
  await expect.poll(() => websites.find("default/blog"), { timeout: 10_000 }).toBeUndefined();
  expect(dns.size).toBe(0);
});
