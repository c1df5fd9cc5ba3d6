import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { loadPods, samplePods, startCluster } from "@kubeloom/testing";
import { expect, test } from "vitest";

const MAIN = ["--conditions=@kubeloom/source", fileURLToPath(new URL("../src/main.ts", import.meta.url))];

function demo(args, env = {}) {
  return new Promise((resolve) => {
    execFile(process.execPath, [...MAIN, ...args], { env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

/** The counts by phase in each row of that name. */
function rows(stdout, name) {
  const lines = stdout.split("\n").map((line) => line.replaceAll(",", "").split(/ +/));
  return lines.filter(([first]) => first === name).map((cells) => cells.slice(1).map(Number));
}

test("without a terminal, it loads 2,000 pods, shows them changing and exits", async () => {
  const { code, stdout, stderr } = await demo(["pods"]);
  expect([code, stderr]).toEqual([0, ""]);
  expect(stdout).toContain("2,000 / 2,000");
  expect(stdout).toMatch(/^Memory: +\d+ MB of heap/m);
  expect(stdout).not.toContain("\x1b");
  const totals = rows(stdout, "all");
  expect(totals).toHaveLength(3);
  expect(totals[0]).toEqual([0, 2000, 0, 0, 0]);
  expect(totals[2][1]).toBeLessThan(2000);
}, 180_000);

test("--kubeconfig shows the user's own pods, and only reads", async () => {
  await using cluster = await startCluster();
  const pods = [...samplePods(3)].map((pod, at) => ({
    ...pod,
    spec: { ...pod.spec, nodeName: ["a", "a", undefined][at] },
    status: { phase: ["Running", "Failed", "Pending"][at] },
  }));
  await loadPods(cluster, pods);
  const proxy = await cluster.proxy();
  for (const args of [
    ["--kubeconfig", proxy.kubeconfig],
    ["pods", "--kubeconfig"],
  ]) {
    const { code, stdout } = await demo(args, { KUBECONFIG: args[0] === "pods" ? proxy.kubeconfig : "" });
    expect([code, rows(stdout, "a"), rows(stdout, "(unscheduled)")]).toEqual([0, [[0, 1, 0, 1, 0]], [[1, 0, 0, 0, 0]]]);
  }
  expect(new Set(proxy.requests.map(({ method }) => method))).toEqual(new Set(["GET"]));

  const refused = await demo(["--kubeconfig", (await cluster.createUser()).kubeconfig]);
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringMatching(/^kubeloom-demo: .*forbidden.*\n$/)]);
});

test("an unknown demo gets one line, and --help the usage", async () => {
  const stderr = 'kubeloom-demo: There is no demo "nodes". See --help.\n';
  expect(await demo(["nodes"])).toEqual({ code: 1, stdout: "", stderr });
  expect((await demo(["--help"])).stdout).toMatch(/^Usage: kubeloom-demo/);
});
