/** The bytes of an HTTP/2 frame's header. A gap no longer than this has no room for another response's data. */
const FRAME_HEADER = 9;

/**
 * Frees at once the memory behind chunks, where nothing else lies in it. Left to the collector, it would cause a full
 * collection for every few dozen megabytes read, and a large sync would cost the square of its size.
 *
 * Chunks are slices of what one read of the socket returned, which other responses may share. So a buffer goes only if
 * these chunks cover it, and only if the reader has moved on to a later one, unless `last` allows it.
 */
export function freeChunks(chunks: readonly Buffer[], last: boolean): void {
  if (chunks.length < (last ? 1 : 2)) return;
  const { isMarkedAsUntransferable } = process.getBuiltinModule("node:worker_threads");
  for (let at = 0; at < chunks.length;) {
    const { buffer } = chunks[at]!;
    let end = 0;
    let covered = true;
    for (; at < chunks.length && chunks[at]!.buffer === buffer; at++) {
      const { byteOffset, length } = chunks[at]!;
      covered &&= byteOffset - end <= FRAME_HEADER;
      end = byteOffset + length;
    }
    const left = buffer.byteLength - end;
    const passed = at < chunks.length ? left <= FRAME_HEADER : last && left === 0;
    if (covered && passed && !isMarkedAsUntransferable(buffer)) (buffer as ArrayBuffer).transfer(0);
  }
}
