// Carries a body between the isolates in chunks, never further ahead of its reader than a small window.

import { bufferOf, Promise, TypeError, Uint8Array } from "../primordials.ts";
import { type BodyMessage, Say } from "./messages.ts";

type Post = (message: BodyMessage, transfer?: ArrayBuffer[]) => void;

const { isView } = ArrayBuffer;

/** Each credit is for this many chunks, and a sender starts with two. */
const CHUNKS_PER_CREDIT = 8;

export class Sender {
  #allowance = 2 * CHUNKS_PER_CREDIT;
  #wake: (() => void) | undefined;
  #stopped = false;

  constructor(readonly id: number, readonly post: Post, readonly reader: ReadableStreamDefaultReader<Uint8Array>) {}

  /** Sends the body to its end, and rejects if reading it fails. */
  async run(): Promise<void> {
    while (true) {
      if (this.#allowance === 0) await new Promise<void>((wake) => this.#wake = wake);
      const { done, value } = await this.reader.read();
      if (this.#stopped) return;
      if (done) return this.post([Say.End, this.id]);
      if (!isView(value)) throw new TypeError("a body's chunks must be Uint8Arrays");
      if (value.byteLength === 0) continue;
      // A copy, because the chunk's buffer may be far larger and still in use.
      const chunk = new Uint8Array(new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
      this.#allowance--;
      this.post([Say.Chunk, this.id, chunk], [bufferOf(chunk)]);
    }
  }

  credit(): void {
    this.#allowance += CHUNKS_PER_CREDIT;
    this.#wake?.();
  }

  stop(): void {
    this.#stopped = true;
  }
}

/** What a Receiver's owner hears when the stream has been read to its end, or cancelled. */
type Closed = (cancelled: boolean) => void;

export class Receiver implements UnderlyingByteSource {
  readonly type = "bytes";
  #controller!: ReadableByteStreamController;
  /** Chunks by position; null marks the end. */
  #waiting: Record<number, Uint8Array<ArrayBuffer> | null> = { __proto__: null } as never;
  #received = 0;
  #delivered = 0;
  #wanted = false;
  #expired: Error | undefined;

  constructor(readonly id: number, readonly post: Post, readonly closed: Closed) {}

  start(controller: ReadableByteStreamController): void {
    this.#controller = controller;
  }

  pull(): void {
    if (this.#expired) throw this.#expired;
    this.#wanted = true;
    this.#deliver();
  }

  cancel(): void {
    this.#wanted = false;
    this.closed(true);
  }

  push(chunk: Uint8Array<ArrayBuffer> | null): void {
    if (chunk?.length === 0) return;
    this.#waiting[this.#received++] = chunk;
    if (this.#wanted) this.#deliver();
  }

  fail(reason: unknown): void {
    this.#wanted = false;
    this.#controller.error(reason);
  }

  /** Fails the next read. A read that is already waiting is left to wait, so that no more code runs. */
  expire(reason: Error): void {
    this.#expired = reason;
  }

  #deliver(): void {
    if (this.#delivered === this.#received) return;
    const chunk = this.#waiting[this.#delivered];
    delete this.#waiting[this.#delivered++];
    this.#wanted = false;
    if (chunk === null) {
      this.#controller.close();
      this.#controller.byobRequest?.respond(0);
      return this.closed(false);
    }
    if (this.#delivered % CHUNKS_PER_CREDIT === 0) this.post([Say.Credit, this.id]);
    this.#controller.enqueue(chunk);
  }
}
