import type { KubeObject } from "@kubeloom/client";
import type { Membership, Part, Where } from "./part.ts";

/** The member that stands for all those that have no part of their own. */
export const EVERY = "";

/** A part, and the members that it serves. */
export interface Input {
  readonly part: Part;
  /** Undefined if all its objects are those of its one member. */
  readonly membership: Membership | undefined;
  readonly members: Set<string>;
  /** The member that it first served. */
  readonly first: string;
  /** Stops listening to the part. */
  detach(): void;
}

/** Which part serves which member. An object counts only if it comes from the part that serves its member. */
export class Members {
  readonly #byMember = new Map<string, Input>();
  readonly #byPart = new Map<Part, Input>();

  get names(): string[] {
    return [...this.#byMember.keys()];
  }

  get inputs(): Iterable<Input> {
    return this.#byPart.values();
  }

  get count(): number {
    return this.#byMember.size;
  }

  get isEmpty(): boolean {
    return this.#byPart.size === 0;
  }

  /** The part that was set for this very member. */
  own(member: string): Input | undefined {
    return this.#byMember.get(member);
  }

  serving(member: string): Input | undefined {
    return this.#byMember.get(member) ?? this.#byMember.get(EVERY);
  }

  inputOf(part: Part): Input | undefined {
    return this.#byPart.get(part);
  }

  /** Returns the member's last input, if that now serves nobody. */
  assign(member: string, input: Input | undefined): Input | undefined {
    const last = this.#byMember.get(member);
    if (input) {
      this.#byMember.set(member, input);
      this.#byPart.set(input.part, input);
      input.members.add(member);
    } else {
      this.#byMember.delete(member);
    }
    last?.members.delete(member);
    if (!last || last.members.size > 0) return undefined;
    this.#byPart.delete(last.part);
    return last;
  }

  /** Whose object this is. Undefined if it does not count. */
  memberOf(input: Input, object: KubeObject): string | undefined {
    if (!input.membership) return input.first;
    const member = input.membership.memberOf(object);
    return this.serving(member) === input ? member : undefined;
  }

  /** Whether all of an input's objects count, so that none need be looked at. */
  takesAllOf(input: Input): boolean {
    return !input.membership || (this.#byMember.size === 1 && input.members.has(EVERY));
  }

  /** Goes through an input's objects that count. Keys are the part's own. */
  forEachIn(input: Input, where: Where, visit: MemberVisitor): void {
    input.part.forEach(where, (key, object) => {
      const member = this.memberOf(input, object);
      if (member !== undefined) visit(key, object, member);
    });
  }
}

export type MemberVisitor = (key: string, object: KubeObject, member: string) => void;
