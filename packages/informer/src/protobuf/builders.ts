import type { JsonObject } from "@kubeloom/client/internal";
import { assemble, EMPTY_OBJECT } from "../json/frozen.ts";

/** Makes a frozen object of the slots from `base` on. */
type Builder = (slots: readonly unknown[], base: number) => JsonObject;

/** Compiling costs as much as building some hundreds of objects the slow way. */
const USES_BEFORE_COMPILING = 50;
const MAX_SHAPES = 256;
/** A number holds no more bits than this exactly. */
const MAX_SLOTS = 52;

/**
 * Builds the objects of one message. V8 makes an object several times faster from a literal than field by field, and can
 * then allocate it among the long-lived at once. So each common set of fields gets a function with its literal. Its code
 * holds names from the tables, and nothing from the wire.
 */
export class Builders {
  readonly #names: readonly string[];
  /** By the set of slots that are filled: the builder, or how often the set has been met. */
  readonly #byShape = new Map<number, Builder | number>();

  constructor(names: readonly string[]) {
    this.#names = names;
  }

  build(slots: readonly unknown[], base: number): JsonObject {
    const count = this.#names.length;
    let shape = 0;
    for (let slot = 0; slot < count; slot++) shape = shape * 2 + (slots[base + slot] === undefined ? 0 : 1);
    const known = this.#byShape.get(shape) ?? 0;
    if (typeof known === "function") return known(slots, base);

    const filled = [...this.#names.keys()].filter((slot) => slots[base + slot] !== undefined);
    if (shape > 0 && count <= MAX_SLOTS && (known > 0 || this.#byShape.size < MAX_SHAPES))
      this.#byShape.set(shape, known < USES_BEFORE_COMPILING ? known + 1 : this.#compile(filled));
    return this.#fieldByField(filled, slots, base);
  }

  #fieldByField(filled: readonly number[], slots: readonly unknown[], base: number): JsonObject {
    const pairs: unknown[] = [];
    for (const slot of filled) pairs.push(this.#names[slot], slots[base + slot]);
    return assemble(EMPTY_OBJECT, 0, pairs, 0, pairs.length);
  }

  #compile(filled: readonly number[]): Builder {
    const members = filled.map((slot) => `${JSON.stringify(this.#names[slot])}: slots[base + ${slot}]`);
    try {
      // oxlint-disable-next-line typescript/no-implied-eval
      return new Function("slots", "base", `return Object.freeze({ ${members.join(", ")} });`) as Builder;
    } catch {
      // The process runs with --disallow-code-generation-from-strings.
      return (slots, base) => this.#fieldByField(filled, slots, base);
    }
  }
}
