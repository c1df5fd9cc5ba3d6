import { stringify } from "yaml";

/** As kubectl reads it back: words such as `on` are quoted, and parts that an object shares are not aliased. */
export function toYaml(value: unknown): string {
  return stringify(value, { compat: "yaml-1.1", aliasDuplicateObjects: false, lineWidth: 0 });
}
