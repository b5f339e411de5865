import { bytesSet, max, min, safeView, slice, Uint8Array } from "./intrinsics.ts";

const initialCapacity = 16 << 10;
const keptCapacity = 4 << 20;
const slack = 1 << 10;

/** A growing buffer. Growing replaces `bytes` and `view`. No script can patch the methods of `view`. */
export class Output {
  bytes!: Uint8Array;
  view!: DataView;
  length = 0;
  capacity = 0;
  /** The length that the value being encoded may reach. The buffer does not double past it. */
  limit = Infinity;

  constructor() {
    this.#resize(initialCapacity);
  }

  /** Makes room for `size` more bytes. */
  reserve(size: number): void {
    if (this.length + size > this.capacity) {
      this.#resize(max(this.length + size, min(2 * this.capacity, this.limit)) + slack);
    }
  }

  /** Gives back the memory that a large value took, once that has been sent. */
  shrink(): void {
    if (this.capacity > keptCapacity && this.length <= initialCapacity) this.#resize(initialCapacity);
  }

  #resize(capacity: number): void {
    const bytes = new Uint8Array(capacity);
    if (this.length > 0) bytesSet(bytes, slice(this.bytes, 0, this.length));
    this.bytes = bytes;
    this.view = safeView(bytes);
    this.capacity = capacity;
  }
}
