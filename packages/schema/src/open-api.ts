/** The part of OpenAPI v3 that describes a custom resource. To add a keyword, spread: `{ ...string, maxLength: 63 }`. */
export type Schema = {
  readonly type?: "object" | "array" | "string" | "integer" | "number" | "boolean";
  readonly description?: string;
  readonly default?: unknown;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
  readonly additionalProperties?: Schema;
  readonly items?: Schema;
  readonly enum?: readonly string[];
  readonly format?: string;
  readonly pattern?: string;
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly minimum?: number;
  readonly maximum?: number;
  readonly not?: Schema;
  readonly "x-kubernetes-embedded-resource"?: true;
  readonly "x-kubernetes-int-or-string"?: true;
  readonly "x-kubernetes-preserve-unknown-fields"?: true;
};

export const string: Schema = { type: "string" };
export const integer: Schema = { type: "integer" };
export const boolean: Schema = { type: "boolean" };

/** A string that is one of these. */
export function oneOf(...values: string[]): Schema {
  return { type: "string", enum: values };
}

export function list(items: Schema): Schema {
  return { type: "array", items };
}

/** An object with any keys, such as labels. */
export function map(values: Schema): Schema {
  return { type: "object", additionalProperties: values };
}

export interface ObjectOptions {
  readonly required?: readonly string[];
  /** Has the server store fields that are not among the properties. By default it refuses or drops them. */
  readonly preserveUnknownFields?: boolean;
}

export function object(
  properties: Readonly<Record<string, Schema>>,
  { required = [], preserveUnknownFields = false }: ObjectOptions = {},
): Schema {
  return {
    type: "object",
    properties,
    ...(required.length > 0 && { required }),
    ...(preserveUnknownFields && { "x-kubernetes-preserve-unknown-fields": true }),
  };
}

/** The usual `status.conditions`, with every field that `setCondition` of `@kubeloom/controller` writes. */
export const conditions: Schema = list(
  object({
    type: string,
    status: string,
    reason: string,
    message: string,
    lastTransitionTime: string,
    observedGeneration: integer,
  }),
);
