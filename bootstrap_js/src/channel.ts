// Frames on standard input and output. The constants mirror protocol/frame.go.

import { internals } from "./loop.ts";
import { bufferOf, bytesCopyWithin, bytesSet, exit, Uint8Array } from "./primordials.ts";
import { safeView } from "./values/intrinsics.ts";
import { createRealm, decode, decodePlain, encode, Output, type Realm } from "./values/mod.ts";

export const PROTOCOL_VERSION = 1;

export const enum Kind {
  Init = 1,
  Load,
  Unload,
  Bind,
  Run,
  Reply,
  Pull,
  Collect,
  Hello = 16,
  Started,
  Skipped,
  Result,
  Console,
  Uncaught,
  Opened,
  Item,
  HostCall,
  CacheGet,
  CacheSet,
  CacheDelete,
}

export const enum Flag {
  Failed = 1,
  Announce = 2,
  Spent = 4,
  Paused = 8,
  Empty = 16,
}

export const enum Mode {
  Format = 15,
  Stream = 16,
  Mute = 32,
  Strict = 64,
}

const MARKER_SIZE = 8;
const LENGTH_SIZE = 4;
const HEADER_SIZE = 17;
const PAYLOAD_OFFSET = MARKER_SIZE + LENGTH_SIZE + HEADER_SIZE;
const TRAILER = 0x0a;
const BUFFER_SIZE = 64 << 10;

const STDIN = 0;
const STDOUT = 1;

// Deno.stdin and Deno.stdout read properties that a script can redefine.
const { readSync, writeSync } = internals.core;
const encodeInto = TextEncoder.prototype.encodeInto.bind(new TextEncoder());

export const ownRealm: Realm = createRealm(globalThis);

/** A buffer of incoming frames, and the fields of the latest one. */
export class Inbox {
  bytes = new Uint8Array(BUFFER_SIZE);
  view = safeView(this.bytes);
  kind = 0;
  flags = 0;
  id = 0;
  millis = 0;
  /** Where the payload lies in bytes. */
  start = 0;
  end = -1;
  #capacity = BUFFER_SIZE;
  #filled = 0;

  /** Blocks until the next frame has arrived. The process ends when the host has gone. */
  next(): void {
    let at = this.end + 1;
    if (at === this.#filled) {
      at = this.#filled = 0;
      if (this.#capacity > BUFFER_SIZE) this.#resize(BUFFER_SIZE);
    }
    at = this.#await(at, LENGTH_SIZE);
    const size = LENGTH_SIZE + this.view.getUint32(at);
    at = this.#await(at, size + 1);
    this.kind = this.bytes[at + 5];
    this.id = this.view.getUint32(at + 7);
    this.flags = this.bytes[at + 11];
    this.millis = this.view.getFloat64(at + 13);
    this.start = at + LENGTH_SIZE + HEADER_SIZE;
    this.end = at + size;
  }

  /** Reads a value for a script's realm or, without one, a message of the host's. */
  payload<T>(realm?: Realm): T {
    const { bytes, start, end } = this;
    return (realm ? decode(bytes, start, end, realm) : decodePlain(bytes, start, end, ownRealm)) as T;
  }

  /** Reads until size bytes follow at, and returns where they are now. */
  #await(at: number, size: number): number {
    if (at + size > this.#capacity) {
      bytesCopyWithin(this.bytes, 0, at, this.#filled);
      this.#filled -= at;
      at = 0;
      if (size > this.#capacity) this.#resize(size);
    }
    while (this.#filled < at + size) {
      const filled = this.#filled;
      const room = filled === 0 ? this.bytes : new Uint8Array(bufferOf(this.bytes), filled);
      this.#filled += readSync(STDIN, room) || exit(0);
    }
    return at;
  }

  #resize(capacity: number): void {
    const kept = new Uint8Array(bufferOf(this.bytes), 0, this.#filled);
    this.bytes = new Uint8Array(this.#capacity = capacity);
    this.view = safeView(this.bytes);
    bytesSet(this.bytes, kept);
  }
}

/** Takes what the host sends during a call, while the run that is under way stays in its own buffer. */
export const replies = new Inbox();

let markerHigh = 0;
let markerLow = 0;

/** Sets the secret by which the host tells our frames from a script's output. */
export function setMarker(marker: Uint8Array): void {
  const view = safeView(marker.slice());
  markerHigh = view.getUint32(0);
  markerLow = view.getUint32(4);
}

/** Empties out, leaving room for a header. The payload goes next. */
export function beginFrame(out: Output): void {
  out.length = 0;
  out.reserve(PAYLOAD_OFFSET);
  out.length = PAYLOAD_OFFSET;
}

/** Writes the frame that beginFrame began. */
export function sendFrame(out: Output, kind: Kind, id: number, flags: number, millis: number): void {
  out.reserve(2);
  const { bytes, view } = out;
  if (out.length === PAYLOAD_OFFSET) bytes[out.length++] = 0xc0;
  view.setUint32(0, markerHigh);
  view.setUint32(4, markerLow);
  view.setUint32(8, out.length - MARKER_SIZE - LENGTH_SIZE);
  bytes[12] = 0x95;
  bytes[13] = kind;
  bytes[14] = 0xce;
  view.setUint32(15, id);
  bytes[19] = flags;
  bytes[20] = 0xcb;
  view.setFloat64(21, millis);
  bytes[out.length] = TRAILER;
  const buffer = bufferOf(bytes);
  const size = out.length + 1;
  for (let at = 0; at < size;) at += writeSync(STDOUT, new Uint8Array(buffer, at, size - at));
  out.length = 0;
  if (size > BUFFER_SIZE) out.shrink();
}

/** Appends text as a msgpack str32, whatever the limits for values are. */
export function appendText(out: Output, text: string): void {
  out.reserve(5 + 3 * text.length);
  const { written } = encodeInto(text, new Uint8Array(bufferOf(out.bytes), out.length + 5));
  out.bytes[out.length] = 0xdb;
  out.view.setUint32(out.length + 1, written);
  out.length += 5 + written;
}

let spare: Output | undefined;

/** Lends a begun frame. Encoding can run a script's getter, which may send a frame of its own. */
export function borrowFrame(): Output {
  const out = spare ?? new Output();
  spare = undefined;
  beginFrame(out);
  return out;
}

/** Sends a borrowed frame and takes it back. */
export function sendBorrowed(out: Output, kind: Kind, id: number, flags: number, millis: number): void {
  sendFrame(out, kind, id, flags, millis);
  spare = out;
}

export function send(kind: Kind, id: number, flags: number, millis: number, payload?: unknown): void {
  const out = borrowFrame();
  if (payload !== undefined) encode(out, payload, 0);
  sendBorrowed(out, kind, id, flags, millis);
}
