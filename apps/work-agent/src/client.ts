import { Client, type ClientConfig, type RateLimit } from "@kubeloom/client";
import { onceEach } from "@kubeloom/client/internal";
import type { Logger } from "@kubeloom/controller";

/** A client as the agent uses it. The server takes its user agent as the field manager. */
export function agentClient(config: ClientConfig, rateLimit: RateLimit | undefined, logger: Logger): Client {
  return new Client(config, {
    userAgent: "work-agent/kubeloom",
    rateLimit,
    // As with upstream's agent, a manifest with a field that this cluster does not know is applied without it.
    fieldValidation: "Warn",
    onWarning: onceEach((warning, request) => logger.info({ request, warning }, "The server warned")),
  });
}
