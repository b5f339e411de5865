// Writes the values that hold no others. The caller has made room for `headroom` bytes.
import { Refusal, tooLarge } from "./errors.ts";
import { bytesSet, charCodeAt, core, encodeUTF8, floor, lengthOf, slice } from "./intrinsics.ts";
import type { Output } from "./output.ts";
import { Code, Extension } from "./wire.ts";

// Up to this length a loop beats the native encoder, whose call alone costs as much as a hundred characters.
const maxShortString = 128;
/** Enough for any header, number, date or short string. */
export const headroom = 3 * maxShortString + 3;

const maxBigIntDigits = 100_000;
// A power of two just above 10^maxBigIntDigits, tested first because writing out digits takes more than linear time.
const maxBigIntBits = 332_193n;

export function writeByte(out: Output, byte: number): void {
  out.bytes[out.length++] = byte;
}

/** Writes a code and 32 bits. */
export function writeHeader(out: Output, code: Code, n: number): void {
  out.bytes[out.length] = code;
  out.view.setInt32(out.length + 1, n);
  out.length += 5;
}

export function writeNumber(out: Output, value: number): void {
  const n = value | 0;
  if (n !== value || (n === 0 && 1 / value < 0)) {
    out.bytes[out.length] = Code.Double;
    out.view.setFloat64(out.length + 1, value);
    out.length += 9;
  } else if (n >= -32 && n < 128) {
    writeByte(out, n);
  } else if (n << 16 >> 16 === n) {
    out.bytes[out.length] = Code.Int16;
    out.view.setInt16(out.length + 1, n);
    out.length += 3;
  } else {
    writeHeader(out, Code.Int32, n);
  }
}

export function writeBigInt(out: Output, value: bigint): void {
  if (value >= -0x8000_0000_0000_0000n && value <= 0xffff_ffff_ffff_ffffn) {
    writeByte(out, value < 0n ? Code.Int64 : Code.Uint64);
    out.view.setBigUint64(out.length, value);
    out.length += 8;
    return;
  }
  const magnitude = value < 0n ? -value : value;
  const digits = magnitude >> maxBigIntBits === 0n ? `${magnitude}` : undefined;
  if (digits === undefined || digits.length > maxBigIntDigits) {
    throw new Refusal(`too large: the limit for an integer is ${maxBigIntDigits} digits`);
  }
  const text = value < 0n ? "-" + digits : digits;
  writeHeader(out, Code.Ext32, text.length);
  writeByte(out, Extension.BigInt);
  writeUTF8(out, text, text.length);
}

export function writeTime(out: Output, milliseconds: number): void {
  if (milliseconds !== milliseconds) return writeByte(out, Code.Nil); // an invalid Date, as in JSON
  const seconds = floor(milliseconds / 1000);
  const nanoseconds = (milliseconds - seconds * 1000) * 1e6;
  writeByte(out, Code.Ext8);
  writeByte(out, 12);
  writeByte(out, Extension.Time);
  out.view.setInt32(out.length, nanoseconds);
  out.view.setInt32(out.length + 4, floor(seconds / 2 ** 32));
  out.view.setInt32(out.length + 8, seconds);
  out.length += 12;
}

export function writeBytes(out: Output, bytes: Uint8Array): void {
  const size = lengthOf(bytes);
  writeHeader(out, Code.Bin32, size);
  reserveLarge(out, size);
  if (size > 0) bytesSet(out.bytes, bytes, out.length); // a detached array is empty, and cannot be copied
  out.length += size;
}

export function writeString(out: Output, value: string): void {
  // Telling V8 that this is a string spares it a lookup of `length` on each of its many kinds of string.
  const text = `${value}`, length = text.length;
  if (length > maxShortString) return writeLongString(out, text);
  const bytes = out.bytes, start = out.length;
  let at = start + (length < 32 ? 1 : 2);
  for (let i = 0; i < length; i++) {
    const unit = charCodeAt(text, i);
    if (unit >= 0x80) return writeShortUnicode(out, text);
    bytes[at++] = unit;
  }
  if (length < 32) {
    bytes[start] = Code.FixStr | length;
  } else {
    bytes[start] = Code.Str8;
    bytes[start + 1] = length;
  }
  out.length = at;
}

function writeShortUnicode(out: Output, text: string): void {
  const bytes = out.bytes, start = out.length, length = text.length;
  let at = start + 3;
  for (let i = 0; i < length; i++) {
    let point = charCodeAt(text, i);
    if (point < 0x80) {
      bytes[at++] = point;
      continue;
    }
    if ((point & 0xf800) === 0xd800) {
      const low = point < 0xdc00 && i + 1 < length ? charCodeAt(text, i + 1) : 0;
      const paired = (low & 0xfc00) === 0xdc00;
      point = paired ? 0x10000 + ((point & 0x3ff) << 10) + (low & 0x3ff) : 0xfffd;
      if (paired) i++;
    }
    if (point < 0x800) {
      bytes[at++] = 0xc0 | point >> 6;
    } else {
      if (point < 0x10000) {
        bytes[at++] = 0xe0 | point >> 12;
      } else {
        bytes[at++] = 0xf0 | point >> 18;
        bytes[at++] = 0x80 | point >> 12 & 0x3f;
      }
      bytes[at++] = 0x80 | point >> 6 & 0x3f;
    }
    bytes[at++] = 0x80 | point & 0x3f;
  }
  bytes[start] = Code.Str16;
  out.view.setUint16(start + 1, at - start - 3);
  out.length = at;
}

function writeLongString(out: Output, text: string): void {
  if (text.length > out.limit - out.length) throw tooLarge();
  const header = out.length;
  writeHeader(out, Code.Str32, 0);
  // Measuring is a pass of its own, so it is done only when the worst case would not fit.
  const worst = 3 * text.length;
  const size = writeUTF8(out, text, out.length + worst <= out.capacity ? worst : core.byteLength(text));
  out.view.setInt32(header + 1, size);
}

function writeUTF8(out: Output, text: string, room: number): number {
  reserveLarge(out, room);
  const size = encodeUTF8(text, slice(out.bytes, out.length, room) as Uint8Array<ArrayBuffer>).written;
  out.length += size;
  return size;
}

function reserveLarge(out: Output, size: number): void {
  if (out.length + size <= out.capacity) return;
  if (size > out.limit - out.length) throw tooLarge();
  out.reserve(size);
}
