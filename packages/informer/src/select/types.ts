import type { KubeObject } from "@kubeloom/client";
import type { IdentityPath } from "./mask.ts";

/** The type at one step of a path, such as `spec` or `containers[]`. It is `never` if there is no such step. */
type Step<T, Name extends string> = Name extends `${infer List}[]`
  ? ItemOf<Step<T, List>>
  : Name extends keyof T
    ? Exclude<T[Name], null | undefined>
    : never;

type ItemOf<T> = unknown extends T ? unknown : T extends readonly (infer Item)[] ? Item : never;

/** Whether a type has a path. A list must be entered with `[]`, and a map has any key. */
type Has<T, Path extends string> = unknown extends T
  ? true
  : T extends readonly unknown[] | string | number | boolean
    ? false
    : string extends keyof T
      ? true
      : Path extends `${infer Name}.${infer Rest}`
        ? Has<Step<T, Name>, Rest>
        : [Step<T, Path>] extends [never]
          ? false
          : true;

type Checked<T, Path extends string> = string extends Path
  ? Path
  : Path extends unknown
    ? true extends Has<T, Path>
      ? Path
      : `There is no field ${Path}`
    : never;

export interface SelectOption<T, Path extends string> {
  /** Caches only these fields, such as "spec.containers[].image", besides those that identify an object. */
  readonly select: readonly ([Path] extends [Checked<T, Path>] ? Path : Checked<T, Path>)[];
}

type WithoutBrackets<Path> = Path extends `${infer Before}[]${infer After}`
  ? WithoutBrackets<`${Before}${After}`>
  : Path;
type FirstOf<Path> = Path extends `${infer Name}.${string}` ? Name : Path;
type Below<Path, Name> = Path extends `${Name & string}.${infer Rest}` ? Rest : never;

type Picked<T, Path> = unknown extends T
  ? unknown
  : T extends readonly (infer Item)[]
    ? readonly Picked<Item, Path>[]
    : T extends object
      ? string extends keyof T
        ? T
        : { readonly [K in keyof T as K & FirstOf<Path>]: K extends Path ? T[K] : Picked<T[K], Below<Path, K>> }
      : T;

type AsObject<T> = T extends KubeObject ? T : T & KubeObject;

/** What is left of a type under a `select` of these paths. */
export type Selected<T extends KubeObject, Path extends string> = string extends Path
  ? T
  : AsObject<Picked<T, WithoutBrackets<Path> | IdentityPath>>;
