/** What a heap holds. Only the heap writes these fields. */
export interface HeapNode {
  rank: number;
  /** -1 while it is in no heap. */
  heapIndex: number;
}

/** A binary heap, lowest rank first, whose nodes can be moved and removed. */
export class Heap<Node extends HeapNode> {
  readonly #nodes: Node[] = [];

  get size(): number {
    return this.#nodes.length;
  }

  get first(): Node | undefined {
    return this.#nodes[0];
  }

  /** Adds the node, or moves it if it is here already. */
  set(node: Node, rank: number): void {
    node.rank = rank;
    this.#settle(node, node.heapIndex < 0 ? this.#nodes.length : node.heapIndex);
  }

  remove(node: Node): void {
    const last = this.#nodes.pop()!;
    if (last !== node) this.#settle(last, node.heapIndex);
    node.heapIndex = -1;
  }

  /** Puts `node` where it belongs, by moving the hole that it starts from up or down. */
  #settle(node: Node, hole: number): void {
    const nodes = this.#nodes;
    while (hole > 0) {
      const parent = (hole - 1) >> 1;
      if (nodes[parent]!.rank <= node.rank) break;
      this.#place(nodes[parent]!, hole);
      hole = parent;
    }
    for (let child = 2 * hole + 1; child < nodes.length; child = 2 * hole + 1) {
      if (child + 1 < nodes.length && nodes[child + 1]!.rank < nodes[child]!.rank) child++;
      if (nodes[child]!.rank >= node.rank) break;
      this.#place(nodes[child]!, hole);
      hole = child;
    }
    this.#place(node, hole);
  }

  #place(node: Node, at: number): void {
    this.#nodes[at] = node;
    node.heapIndex = at;
  }
}
