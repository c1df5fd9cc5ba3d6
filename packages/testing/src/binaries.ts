import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { installEnvtest } from "./envtest.ts";
import { cached, condaCreate, findConda } from "./install.ts";

const DEFAULT_VERSION = "1.34";

async function install(prefix: string, version: string): Promise<void> {
  const failures: unknown[] = [];
  try {
    if (findConda()) {
      return await condaCreate(prefix, [`kubernetes-server=${version}`, `kubernetes-client=${version}`, "etcd>=3.4"]);
    }
  } catch (error) {
    // conda-forge does not build every version for every platform.
    failures.push(error);
    await rm(prefix, { recursive: true, force: true });
  }
  try {
    await installEnvtest(prefix, version);
  } catch (error) {
    const reasons = [...failures, error].map((failure) => (failure as Error).message.trim()).join(" ");
    throw new Error(
      `Cannot get etcd and kube-apiserver ${version}. Install micromamba, or set KUBEBUILDER_ASSETS to a folder that has them. ${reasons}`,
      { cause: error },
    );
  }
}

/**
 * The path of `etcd`, `kube-apiserver`, `kubectl` or (from conda-forge only) `kube-controller-manager`. It comes from
 * `KUBEBUILDER_ASSETS`, else the cache, else conda-forge, else the envtest archive. A call that names a `version`
 * passes over `KUBEBUILDER_ASSETS`, whose version is unknown.
 */
export async function kubernetesBinary(name: string, { version }: { version?: string } = {}): Promise<string> {
  const wanted = version ?? DEFAULT_VERSION;
  if (!/^\d+\.\d+(\.\d+)?$/.test(wanted)) throw new Error(`"${wanted}" is not a Kubernetes version such as 1.34.`);
  const assets = version === undefined ? process.env.KUBEBUILDER_ASSETS : undefined;
  const directory = assets || join(await cached(`kubernetes-${wanted}`, (prefix) => install(prefix, wanted)), "bin");
  const path = join(directory, name);
  if (!existsSync(path)) throw new Error(`There is no ${name} in ${directory}.`);
  return path;
}
