/** The least that an object needs to be stored and selected. */
export interface Indexable {
  readonly metadata?: {
    readonly name?: string;
    readonly namespace?: string;
    readonly labels?: Readonly<Record<string, string>>;
  };
}

export interface ObjectName {
  readonly namespace?: string | undefined;
  readonly name: string;
}

/** `namespace/name`, or the name alone where there is no namespace. */
export function joinKey({ namespace, name }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function checkKey(key: string): void {
  if (typeof key !== "string") throw new TypeError('A key must be a string, such as "namespace/name".');
}

export function splitKey(key: string): ObjectName {
  checkKey(key);
  const slash = key.indexOf("/");
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** The key that an object is stored under by default. */
export function objectKey({ metadata }: Indexable): string {
  if (!metadata?.name) throw new TypeError("The object has no metadata.name, so it has no key.");
  return joinKey({ namespace: metadata.namespace, name: metadata.name });
}

/** `cluster|namespace/name`. Any text may name a cluster: `%` and `|` in it are escaped. */
export function joinClusterKey(cluster: string, key: string): string {
  return `${cluster.replace(/[%|]/g, encodeURIComponent)}|${key}`;
}

export function splitClusterKey(clusterKey: string): { cluster: string; key: string } {
  const bar = clusterKey.indexOf("|");
  if (bar < 0) throw new TypeError(`The key "${clusterKey}" names no cluster.`);
  return { cluster: decodeURIComponent(clusterKey.slice(0, bar)), key: clusterKey.slice(bar + 1) };
}

/** For a kind that lives in namespaces, where a bare name would find nothing and so look like an absent object. */
export function checkNamespacedKey(key: string): void {
  if (!key.includes("/")) throw new TypeError(`This kind lives in namespaces: give a key such as "default/${key}".`);
}
