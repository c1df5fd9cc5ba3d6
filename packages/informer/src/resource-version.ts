/** Whether version `a` is older than `b`. Undefined unless both are the decimal numbers that kube-apiserver issues. */
export function isOlder(a: string | undefined, b: string | undefined): boolean | undefined {
  if (!a || !b || !/^\d+$/.test(a + b)) return undefined;
  return a.length === b.length ? a < b : a.length < b.length;
}
