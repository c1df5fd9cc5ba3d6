/** Adds to a set in a map, and returns the way to undo that. No empty set stays behind. */
export function addTo<V>(map: Map<string, Set<V>>, key: string, value: V): () => void {
  const members = map.get(key) ?? new Set();
  map.set(key, members.add(value));
  return () => {
    if (members.delete(value) && members.size === 0) map.delete(key);
  };
}
