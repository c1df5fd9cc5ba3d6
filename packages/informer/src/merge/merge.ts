import { KubeError, type ErrorHandler, type KubeObject, type Write } from "@kubeloom/client";
import { joinClusterKey, type IndexFunction, type Query } from "@kubeloom/indexer";
import { Audience, type Interest, type Visitor } from "../audience.ts";
import { removing } from "../backlog.ts";
import type { InformerEvent, InformerStatus, ReadyOptions, Subscriber, Subscription } from "../feed.ts";
import { guarded, type Index } from "../indexes.ts";
import type { Tap } from "../router.ts";
import { StatusBoard } from "../status.ts";
import { differences } from "./differences.ts";
import { EVERY, Members, type Input } from "./members.ts";
import { labelOf, statusWith, type Straggler } from "./merged-status.ts";
import { failureOf, type Failure, type Membership, type Part, type Progress, type Where } from "./part.ts";

type Event = InformerEvent<KubeObject>;

export interface MergeOptions {
  readonly description: string;
  /** What a member is. Among clusters, events have a `cluster`, and keys start with it. */
  readonly unit: "namespace" | "cluster";
  /** What must be live for the members to be known. Call `refresh()` when that changes. */
  readonly roster: () => readonly Progress[];
  readonly onError: ErrorHandler | undefined;
}

export interface MergeInterest extends Where, Pick<Interest<KubeObject>, "gate" | "resyncMs" | "signal"> {
  /** Only this cluster's objects. */
  readonly cluster?: string | undefined;
}

/**
 * One kind over a changing set of members, each served by a part. It stores nothing: reads go to the parts, and their
 * changes pass straight through to its subscribers, who get all of an informer's promises.
 */
export class Merge implements Part {
  readonly description: string;
  readonly #options: MergeOptions;
  readonly #members = new Members();
  /** The inputs that are not live. */
  readonly #behind = new Set<Input>();
  readonly #board: StatusBoard;
  readonly #audience: Audience<KubeObject>;
  readonly #routable = new WeakMap<IndexFunction<KubeObject>, IndexFunction<KubeObject>>();
  #hasSettled = false;

  constructor(options: MergeOptions) {
    this.description = options.description;
    this.#options = options;
    this.#board = new StatusBoard(() => this.description, options.onError);
    this.#audience = new Audience(this.#board);
    this.refresh();
  }

  get members(): string[] {
    return this.#members.names;
  }

  get memberCount(): number {
    return this.#members.count;
  }

  partServing(member: string): Part | undefined {
    return this.#members.serving(member)?.part;
  }

  /**
   * Has a part serve a member, or none. Subscribers hear only of real differences, and of a leaving as deletes that say
   * so. A part that holds other members' objects too needs a `membership`.
   */
  set(member: string, part: Part | undefined, membership?: Membership): void {
    if (this.#members.own(member)?.part === part || this.status.state === "stopped") return;
    const told = this.#heldUnder(member);
    const known = part && this.#members.inputOf(part);
    const input = part && (known ?? this.#attach(part, membership, member));
    const unused = this.#members.assign(member, input);
    if (unused) {
      unused.detach();
      this.#behind.delete(unused);
    }
    this.#tellDifference(member, told, this.#heldUnder(member));
    // One more workspace on a live shard changes nothing in the status, and there may be thousands.
    const partsChanged = unused !== undefined || input !== known;
    if (partsChanged || this.#behind.size > 0) this.refresh();
  }

  #attach(part: Part, membership: Membership | undefined, first: string): Input {
    const noteStatus = (): void => {
      if (part.status.state === "live") this.#behind.delete(input);
      else this.#behind.add(input);
    };
    const untap = part.tap((event, before) => this.#pass(input, event, before));
    const unlisten = part.onStatus(() => {
      noteStatus();
      this.refresh();
    });
    const detach = (): void => {
      untap();
      unlisten();
    };
    const input: Input = { part, membership, first, members: new Set(), detach };
    noteStatus();
    return input;
  }

  #pass(input: Input, event: Event, before: KubeObject | undefined): void {
    const { router } = this.#audience;
    const member = router.isEmpty ? undefined : this.#members.memberOf(input, event.object);
    if (member === undefined) return;
    if (this.#options.unit === "namespace") return router.route(event, before);
    const named = { ...event, key: this.#keyOf(input, member, event.key), cluster: member };
    router.route(event.type === "delete" ? removing<KubeObject>(named, before!) : named, before);
  }

  /** A part that holds several clusters has put them in its keys already. */
  #keyOf(input: Input, member: string, key: string): string {
    return this.#options.unit === "cluster" && !input.membership ? joinClusterKey(member, key) : key;
  }

  /** What subscribers know under one member, by key. Nothing if there are none, as nothing need be told then. */
  #heldUnder(member: string): Map<string, KubeObject> {
    const held = new Map<string, KubeObject>();
    if (!this.#audience.router.isEmpty) this.#forEachUnder(member, (key, object) => held.set(key, object));
    return held;
  }

  #forEachUnder(member: string, visit: Visitor<KubeObject>): void {
    const input = this.#members.serving(member);
    if (!input) return;
    const where = input.membership && member !== EVERY ? { index: input.membership.index, value: member } : {};
    this.#members.forEachIn(input, where, (key, object, owner) => {
      const hasOwnEntry = owner !== member && this.#members.own(owner) !== undefined;
      if (!hasOwnEntry) visit(this.#keyOf(input, owner, key), object, this.#clusterOf(owner));
    });
  }

  #clusterOf(member: string): string | undefined {
    return this.#options.unit === "cluster" ? member : undefined;
  }

  #tellDifference(member: string, told: Map<string, KubeObject>, held: Map<string, KubeObject>): void {
    const cluster = this.#clusterOf(member);
    // Only a part that has listed the member can prove that an object is gone.
    const hasLeft = !this.partServing(member)?.readable;
    for (const event of differences(told, held, hasLeft)) {
      const before = event.type === "delete" ? event.object : event.previous;
      this.#audience.router.route(cluster === undefined ? event : { ...event, cluster }, before);
    }
  }

  #stragglers(): Straggler[] {
    const { roster, unit } = this.#options;
    const ofRoster = roster().map((progress) => ({ label: undefined, progress }));
    const ofParts = [...this.#behind].map(({ part, members }) => ({ label: labelOf(unit, members), progress: part }));
    // A part may be live already, if another of its listeners has heard that before us.
    return [...ofRoster, ...ofParts].filter(({ progress }) => progress.status.state !== "live");
  }

  /** Works the status out anew. */
  refresh(): void {
    const stragglers = this.#stragglers();
    this.#hasSettled ||= !this.#members.isEmpty && !this.starting;
    if (stragglers.length > 0) this.#board.publish(statusWith(stragglers, this.#hasSettled && this.readable));
    else this.#board.set("live");
    // There is no one snapshot to wait for. Each wait says which members it needs.
    this.#audience.progressed({ synced: true, failure: undefined });
  }

  get status(): InformerStatus {
    return this.#board.status;
  }

  /** Whether its members have ever all synced or failed. */
  get hasSettled(): boolean {
    return this.#hasSettled || this.status.state === "live";
  }

  get starting(): boolean {
    for (const { part } of this.#behind) if (part.starting) return true;
    return this.#options.roster().some(({ starting }) => starting);
  }

  get readable(): boolean {
    for (const { part } of this.#members.inputs) if (part.readable) return true;
    return this.#members.isEmpty && this.#options.roster().every(({ readable }) => readable);
  }

  /** For a merge of namespaces. A missing part is worse than a stale one. */
  failure(namespace: string | undefined): Failure | undefined {
    const ofRoster = this.#options.roster().flatMap((progress) => failureOf(progress) ?? []);
    if (!namespace || ofRoster.length > 0) {
      const failures = [...ofRoster, ...[...this.#behind].flatMap(({ part }) => part.failure(undefined) ?? [])];
      return failures.find(({ stale }) => !stale) ?? failures[0];
    }
    const part = this.partServing(namespace);
    if (part) return part.failure(namespace);
    const error = new KubeError("NOT_WATCHED", `${this.description} is not watched in namespace "${namespace}".`);
    return { error, stale: false };
  }

  /** Goes through each member whose answer would not be whole and current. */
  forEachFailure(namespace: string | undefined, visit: (member: string, failure: Failure) => void): void {
    for (const { part, members } of this.#members.inputs) {
      const failure = part.failure(namespace);
      if (failure) for (const member of members) visit(member, failure);
    }
  }

  /** Reads each part that has something to read, and goes through what counts. */
  gather(read: (part: Part) => KubeObject[], visit: (member: string, object: KubeObject) => void): void {
    for (const input of this.#members.inputs) {
      if (!input.part.readable) continue;
      const takesAll = this.#members.takesAllOf(input);
      for (const object of read(input.part)) {
        const member = takesAll ? input.first : this.#members.memberOf(input, object);
        if (member !== undefined) visit(member, object);
      }
    }
  }

  #collect(read: (part: Part) => KubeObject[]): KubeObject[] {
    const objects: KubeObject[] = [];
    this.gather(read, (_, object) => objects.push(object));
    return objects;
  }

  list(query: Query): KubeObject[] {
    if (!query.namespace) return this.#collect((part) => part.list(query));
    const part = this.partServing(query.namespace);
    return part?.readable ? part.list(query) : [];
  }

  byIndex(index: Index, value: string): KubeObject[] {
    return this.#collect((part) => part.byIndex(index, value));
  }

  forEach(where: Where, visit: Visitor<KubeObject>): void {
    for (const input of this.#members.inputs) {
      this.#members.forEachIn(input, where, (key, object, member) =>
        visit(this.#keyOf(input, member, key), object, this.#clusterOf(member)),
      );
    }
  }

  subscribe(subscriber: Subscriber<Event>, interest: MergeInterest): Subscription {
    const { key, index, value, cluster, gate, resyncMs, signal } = interest;
    const route = { key, valuesOf: index && this.#routableBy(index), value, cluster };
    const forEach = (visit: Visitor<KubeObject>): void =>
      cluster === undefined ? this.forEach(interest, visit) : this.#forEachUnder(cluster, visit);
    return this.#audience.subscribe(subscriber, { route, forEach, gate, resyncMs, signal });
  }

  #routableBy(index: Index): IndexFunction<KubeObject> {
    // The parts have the same index, and report its failures.
    const valuesOf = this.#routable.get(index.valuesOf) ?? guarded(index, () => {});
    this.#routable.set(index.valuesOf, valuesOf);
    return valuesOf;
  }

  tap(tap: Tap<KubeObject>): () => void {
    return this.#audience.router.tap(tap);
  }

  onStatus(listener: (status: InformerStatus) => void): () => void {
    return this.#board.listen(listener);
  }

  /** Waits for a condition on the members' progress. It may throw, to reject. */
  async until(condition: () => boolean, { signal }: ReadyOptions = {}): Promise<void> {
    await this.#audience.until("its members", condition, { signal }).catch((error: unknown) => {
      throw error instanceof KubeError && error.code === "NOT_MET" ? this.#board.notSynced(signal) : error;
    });
  }

  /** Resolves when synchronous subscribers have heard of every change so far. Undefined if they have. */
  get delivering(): Promise<void> | undefined {
    return this.#audience.delivering;
  }

  writesShown(writes: readonly Write[] | undefined): Promise<unknown> | undefined {
    const waits = [...this.#members.inputs].flatMap(({ part }) => part.writesShown(writes) ?? []);
    return waits.length > 0 ? Promise.all(waits) : undefined;
  }

  /** Resolves when each part shows all writes so far, or is not live. Undefined if that is so now. */
  livePartsShowWrites(): Promise<unknown> | undefined {
    const waits: Promise<unknown>[] = [];
    for (const { part } of this.#members.inputs) {
      const shown = part.status.state === "live" && part.writesShown(undefined);
      if (!shown) continue;
      const { promise: fellBehind, resolve } = Promise.withResolvers<void>();
      const unlisten = part.onStatus(() => resolve());
      waits.push(Promise.race([shown, fellBehind]).finally(unlisten));
    }
    return waits.length > 0 ? Promise.all(waits) : undefined;
  }

  /** Subscribers hear nothing more, not even deletes. The parts go on. */
  stop(): void {
    this.#audience.stop();
    for (const member of this.members) this.#members.assign(member, undefined)?.detach();
    this.#behind.clear();
  }
}
