import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Access } from "./kubeconfig.ts";

const RBAC = "rbac.authorization.k8s.io";

export interface PolicyRule {
  readonly apiGroups: readonly string[];
  readonly resources: readonly string[];
  readonly verbs: readonly string[];
  readonly resourceNames?: readonly string[];
}

/** The parts of a CustomResourceDefinition that say when it is served. */
export interface CrdManifest {
  readonly apiVersion: string;
  readonly metadata: { readonly name: string };
  readonly spec: {
    readonly group: string;
    readonly names: { readonly plural: string };
    readonly version?: string;
    readonly versions?: readonly { readonly name: string; readonly served: boolean }[];
  };
}

async function eventually(what: string, check: () => Promise<boolean>): Promise<void> {
  const deadline = performance.now() + 60_000;
  while (!(await check())) {
    if (performance.now() > deadline) throw new Error(`Timed out waiting until ${what}.`);
    await sleep(25);
  }
}

/** Set-up requests as the cluster's administrator. It shares no code with the client under test. */
export class Admin {
  readonly #access: Access;
  readonly #agent: Agent;
  #grants = 0;

  constructor(access: Access) {
    this.#access = access;
    this.#agent = new Agent({ ca: access.ca, keepAlive: true });
  }

  async request<T>(method: string, path: string, body?: unknown): Promise<T> {
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const sent = body === undefined ? "" : JSON.stringify(body);
    const headers = {
      authorization: `Bearer ${this.#access.token}`,
      "content-type": type,
      "content-length": Buffer.byteLength(sent),
    };
    const outgoing = request(this.#access.url + path, { method, headers, agent: this.#agent });
    const [response] = (await once(outgoing.end(sent), "response")) as [IncomingMessage];
    const answer = await text(response);
    const status = response.statusCode ?? 0;
    if (status >= 300) throw Object.assign(new Error(`${method} ${path}: ${status} ${answer}`), { status });
    return (response.headers["content-type"]?.includes("json") ? JSON.parse(answer) : answer) as T;
  }

  answers(path: string): Promise<boolean> {
    return this.request("GET", path).then(
      () => true,
      () => false,
    );
  }

  async installCrd(crd: CrdManifest): Promise<void> {
    await this.request("POST", `/apis/${crd.apiVersion}/customresourcedefinitions`, crd);
    const { group, names, versions, version } = crd.spec;
    const servedVersions = versions?.filter((each) => each.served).map((each) => each.name) ?? [version];
    for (const served of servedVersions) {
      const base = `/apis/${group}/${served}`;
      await eventually(`${crd.metadata.name} is served`, async () => {
        if (!(await this.answers(base))) return false;
        const { resources } = await this.request<{ resources: { name: string }[] }>("GET", base);
        return resources.some(({ name }) => name === names.plural);
      });
    }
  }

  /** Creates a service account in `default`, and returns its token. */
  async createServiceAccount(name: string): Promise<string> {
    const accounts = "/api/v1/namespaces/default/serviceaccounts";
    await this.request("POST", accounts, { metadata: { name } });
    const spec = { expirationSeconds: 86_400 };
    const { status } = await this.request<{ status: { token: string } }>("POST", `${accounts}/${name}/token`, { spec });
    return status.token;
  }

  /** Grants rules to a user and waits until they hold. Returns the way to take them back. */
  async grant(user: string, rules: readonly PolicyRule[], namespace?: string): Promise<() => Promise<void>> {
    const metadata = { name: `kubeloom-grant-${this.#grants++}` };
    const bindings = `/apis/${RBAC}/v1/${namespace ? `namespaces/${namespace}/rolebindings` : "clusterrolebindings"}`;
    // The authoriser lags behind writes. A verb that only this role has shows when it has caught up.
    const marker = { apiGroups: [""], resources: ["markers"], verbs: [metadata.name] };
    const allowed = async (): Promise<boolean> => {
      const spec = { user, resourceAttributes: { namespace, resource: "markers", verb: metadata.name } };
      const path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
      return (await this.request<{ status: { allowed: boolean } }>("POST", path, { spec })).status.allowed;
    };
    await this.request("POST", `/apis/${RBAC}/v1/clusterroles`, { metadata, rules: [...rules, marker] });
    await this.request("POST", bindings, {
      metadata,
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: metadata.name },
      subjects: [{ apiGroup: RBAC, kind: "User", name: user }],
    });
    await eventually(`${user} has its rights`, allowed);
    return async () => {
      await this.request("DELETE", `${bindings}/${metadata.name}`);
      await eventually(`${user} has lost its rights`, async () => !(await allowed()));
    };
  }

  disconnect(): void {
    this.#agent.destroy();
  }
}
