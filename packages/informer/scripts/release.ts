import { git, typesIn, type GoField, type GoType } from "./go-packages.ts";

const META = "k8s.io/apimachinery/pkg/apis/meta/v1";

/** The types whose JSON is not that of their declaration. The decoder knows each by this name. */
const LEAVES = new Map([
  [`${META}.Time`, "time"],
  [`${META}.MicroTime`, "microtime"],
  [`${META}.FieldsV1`, "json"],
  ["k8s.io/apimachinery/pkg/runtime.RawExtension", "json"],
  ["k8s.io/apimachinery/pkg/api/resource.Quantity", "quantity"],
  ["k8s.io/apimachinery/pkg/util/intstr.IntOrString", "intorstring"],
  ["k8s.io/apimachinery/pkg/types.UID", "string"],
  ["k8s.io/apimachinery/pkg/types.NodeName", "string"],
]);

const PRIMITIVES = new Map([
  ["string", "string"],
  ["bool", "bool"],
  ["int32", "int"],
  ["int64", "int"],
  ["[]byte", "bytes"],
]);

/** The messages of one Kubernetes release that can be listed, and all that those contain. */
export class Release {
  /** Each message's fields, as lines of a table. */
  readonly messages = new Map<string, string[]>();
  readonly #types = new Map<string, GoType>();
  readonly #apiVersions = new Map([[META, "meta.k8s.io/v1"]]);

  constructor(api: string, apimachinery: string, tag: string) {
    for (const file of ["types.go", "group_version.go"])
      this.#read(git(apimachinery, "show", `${tag}:pkg/apis/meta/v1/${file}`), META);
    for (const file of git(api, "ls-tree", "-r", "--name-only", tag).split("\n")) {
      const [, folder, version] = /^(\w+\/(v\w+))\/\w+\.go$/.exec(file) ?? [];
      if (!folder || /generated|_test|register|doc\.go/.test(file)) continue;
      const group = /GroupName = "(.*)"/.exec(git(api, "show", `${tag}:${folder}/register.go`))![1];
      this.#apiVersions.set(`k8s.io/api/${folder}`, group ? `${group}/${version}` : version!);
      this.#read(git(api, "show", `${tag}:${file}`), `k8s.io/api/${folder}`);
    }
    for (const name of this.#types.keys()) if (this.#isListed(name)) this.#message(name);
    for (const name of ["Status", "ListMeta"]) this.#message(`${META}.${name}`);
  }

  #read(source: string, importPath: string): void {
    for (const [name, type] of typesIn(source, importPath)) this.#types.set(name, type);
  }

  #isListed(name: string): boolean {
    const list = this.#types.get(`${name}List`)?.body;
    return typeof list === "object" && list.some(({ json, protobuf }) => json[0] === "items" && protobuf[1] === "2");
  }

  /** Adds a struct to the messages, and returns its name there. */
  #message(goName: string): string {
    const type = this.#types.get(goName)!;
    const name = `${this.#apiVersions.get(type.importPath)}.${goName.split(".").at(-1)}`;
    if (!this.messages.has(name)) {
      // Set first, since a struct may contain itself.
      this.messages.set(name, []);
      const fields = (type.body as GoField[]).filter((field) => !field.type.endsWith("TypeMeta"));
      this.messages.set(
        name,
        fields.map((field) => this.#line(field, type)),
      );
    }
    return name;
  }

  #line({ type, isEmbedded, json, protobuf }: GoField, owner: GoType): string {
    const [name, ...options] = json;
    if (!protobuf[1] || !(name || isEmbedded)) throw new Error(`A field of type ${type} lacks a tag.`);
    const omits = ["omitzero", "omitempty"].find((option) => options.includes(option));
    return [protobuf[1], name || "(inline)", this.#resolve(type, owner), omits ?? "always"].join(" ");
  }

  /** A type as the table writes it: `*`, `[]` or `{}` for a pointer, list or map, then a leaf or a message. */
  #resolve(type: string, owner: GoType): string {
    const primitive = PRIMITIVES.get(type);
    if (primitive) return primitive;
    const [, wrapper, inner] = /^(\*|\[\]|map\[[\w.]+\])(.+)$/.exec(type) ?? [];
    if (wrapper) return (wrapper.startsWith("map") ? "{}" : wrapper) + this.#resolve(inner!, owner);

    const [first, second] = type.split(".");
    const goName = second ? `${owner.imports.get(first!)}.${second}` : `${owner.importPath}.${first}`;
    const leaf = LEAVES.get(goName);
    if (leaf) return leaf;
    const declared = this.#types.get(goName);
    if (!declared) throw new Error(`The decoder has no rule for ${goName}.`);
    return typeof declared.body === "string" ? this.#resolve(declared.body, declared) : this.#message(goName);
  }
}
