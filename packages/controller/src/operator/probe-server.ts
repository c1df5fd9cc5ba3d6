import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "@kubeloom/client/internal";

export interface Probes {
  /** Why the operator is not ready: nothing if it is. */
  problems(): readonly string[];
  metrics(): Promise<{ contentType: string; text: string }>;
}

/** Serves /healthz, /readyz and /metrics. They hold no object data, so it authenticates nobody. */
export async function serveProbes(
  probes: Probes,
  port: number,
  host: string | undefined,
): Promise<{ port: number; close(): Promise<void> }> {
  async function answer(path: string | undefined): Promise<{ code: number; text: string; contentType?: string }> {
    if (path === "/healthz") return { code: 200, text: "ok\n" };
    if (path === "/metrics") return { code: 200, ...(await probes.metrics()) };
    if (path !== "/readyz") return { code: 404, text: "Try /healthz, /readyz or /metrics.\n" };
    const problems = probes.problems();
    return { code: problems.length > 0 ? 503 : 200, text: `${problems.join("\n") || "ok"}\n` };
  }
  const server = createServer((request, response) => {
    void answer(request.url?.split("?")[0])
      .catch((error: unknown) => ({ code: 500, text: `${messageOf(error)}\n`, contentType: undefined }))
      .then(({ code, text, contentType = "text/plain; charset=utf-8" }) => {
        response.writeHead(code, { "content-type": contentType, "x-content-type-options": "nosniff" }).end(text);
      });
  });
  await once(server.listen({ port, host }), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
