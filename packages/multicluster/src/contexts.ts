import { KubeError, listContexts, loadConfig, type ClientConfig } from "@kubeloom/client";

export interface ContextOptions {
  /** A path. The default is the files in `KUBECONFIG`, else ~/.kube/config. */
  readonly kubeconfig?: string | undefined;
  /** The default is all of them. */
  readonly contexts?: readonly string[] | undefined;
}

/** The configuration of a kubeconfig's contexts, by name. A broken context gives its error, and spoils no other. */
export async function loadContexts({ kubeconfig, contexts }: ContextOptions = {}): Promise<
  Map<string, ClientConfig | Error>
> {
  const present = await listContexts({ kubeconfig });
  const unknown = contexts?.find((name) => !present.includes(name));
  if (unknown !== undefined) {
    const has = present.join(", ") || "none";
    throw new KubeError("BAD_CONFIG", `The kubeconfig has no context "${unknown}"; it has ${has}.`);
  }
  const configs = new Map<string, ClientConfig | Error>();
  for (const context of contexts ?? present.filter(Boolean))
    configs.set(context, await loadConfig({ kubeconfig, context }).catch((error: unknown) => error as Error));
  return configs;
}
