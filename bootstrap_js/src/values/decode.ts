// Reads what Go or encode wrote. Both have already enforced the limits.
import { ValueError } from "./errors.ts";
import {
  apply,
  bareArray,
  BigInt,
  bytesSet,
  core,
  decodeUTF8,
  floor,
  fromCharCode,
  lengthOf,
  Map,
  mapGet,
  mapSet,
  min,
  Number,
  safeView,
  slice,
  stringSlice,
} from "./intrinsics.ts";
import { addMember, type Builder, builderFor, type Realm, type Shape } from "./realm.ts";
import { Code, Extension } from "./wire.ts";

// ASCII strings are cut from a window of the input that one native call has made into text. A script that keeps such a
// string keeps its window, so windows are small.
const windowSize = 2048;
// Up to this many bytes a loop beats the native decoder.
const maxShortUnicode = 96;
const maxKnownShapeBytes = 256 << 10;
const shapeOverhead = 256;
// The next value is likely to come in the same buffer, so its view is kept, unless that would pin much memory.
const maxKeptInput = 64 << 10;

const noBytes = new Uint8Array(0);

// Decoding runs no script, so it is never re-entered and its state can live here.
let bytes: Uint8Array = noBytes;
let view = safeView(bytes);
let inputIsLarge = false;
let plain = false;
let pos = 0;
let end = 0;
let realm: Realm;
let windowText = "";
let windowStart = 0;
let windowEnd = 0;
const sentShapes = bareArray<Shape>();
const sentBuilders = bareArray<Builder | undefined>();
let sentCount = 0;

let knownShapes = new Map<string, Shape>();
let knownShapeBytes = 0;
// The shapes that came lately, by serial number, which is found without reading their keys.
const recentSlots = 64;
const recentSerials = new Float64Array(recentSlots);
const recentShapes = bareArray<Shape>();

/** Reads the value in input[start:stop], making its objects in `target`. The result does not refer to `input`. */
export function decode(input: Uint8Array, start: number, stop: number, target: Realm): unknown {
  if (input !== bytes) use(input);
  pos = start;
  end = stop;
  realm = target;
  windowStart = windowEnd = 0;
  try {
    const value = read();
    if (pos !== end) throw malformed();
    return value;
  } finally {
    if (inputIsLarge) use(noBytes);
    while (sentCount > 0) sentBuilders[--sentCount] = undefined;
  }
}

/** Like decode, for msgpack that does not follow our conventions: any string may be Unicode, and integers are Numbers. */
export function decodePlain(input: Uint8Array, start: number, stop: number, target: Realm): unknown {
  plain = true;
  try {
    return decode(input, start, stop, target);
  } finally {
    plain = false;
  }
}

function use(input: Uint8Array): void {
  bytes = input;
  view = safeView(input);
  inputIsLarge = lengthOf(input) > maxKeptInput;
}

function malformed(): ValueError {
  return new ValueError("$: malformed data");
}

function read(): unknown {
  const code = bytes[pos++];
  if (code < Code.FixMap) return code;
  if (code < Code.FixArray) return readMap(code & 15);
  if (code < Code.FixStr) return readArray(code & 15);
  if (code < Code.Nil) return readASCII(code & 31);
  if (code === Code.Double) return readDouble();
  return readOther(code);
}

function readOther(code: number): unknown {
  switch (code) {
    case Code.Nil:
      return null;
    case Code.False:
      return false;
    case Code.True:
      return true;
    case Code.Int16:
      return view.getInt16((pos += 2) - 2);
    case Code.Int32:
      return readInt32();
    case Code.Int64:
    case Code.Uint64: {
      const integer = code === Code.Int64 ? view.getBigInt64(pos) : view.getBigUint64(pos);
      pos += 8;
      return plain ? Number(integer) : integer;
    }
    case Code.Str8:
      return readASCII(bytes[pos++]);
    case Code.Str16:
    case Code.Str32:
      return readText(readLength(code, Code.Str16));
    case Code.Bin16:
    case Code.Bin32:
      return readBytes(readLength(code, Code.Bin16));
    case Code.Array16:
    case Code.Array32:
      return readArray(readLength(code, Code.Array16));
    case Code.Map16:
    case Code.Map32:
      return readMap(readLength(code, Code.Map16));
    case Code.Ext8:
      return readExtension(bytes[pos++]);
    case Code.Ext16:
    case Code.Ext32:
      return readExtension(readLength(code, Code.Ext16));
  }
  if (code >= Code.NegativeFixInt) return code - 0x100;
  return readPlainOnly(code);
}

function readPlainOnly(code: number): unknown {
  switch (code) {
    case Code.Uint8:
      return bytes[pos++];
    case Code.Int8:
      return view.getInt8(pos++);
    case Code.Uint16:
      return readUint16();
    case Code.Uint32:
      return readInt32() >>> 0;
    case Code.Float:
      return view.getFloat32((pos += 4) - 4);
    case Code.Bin8:
      return readBytes(bytes[pos++]);
  }
  throw malformed();
}

function readUint16(): number {
  return view.getUint16((pos += 2) - 2);
}

function readInt32(): number {
  return view.getInt32((pos += 4) - 4);
}

function readLength(code: Code, code16: Code): number {
  const length = code === code16 ? readUint16() : readInt32();
  if (length < 0 || length > end - pos) throw malformed();
  return length;
}

function readDouble(): number {
  return view.getFloat64((pos += 8) - 8);
}

function take(size: number): Uint8Array {
  pos += size;
  return slice(bytes, pos - size, size);
}

function readASCII(size: number): string {
  if (plain) return readText(size);
  const start = pos;
  pos = start + size;
  if (pos > windowEnd) moveWindow(start);
  return stringSlice(windowText, start - windowStart, pos - windowStart);
}

function moveWindow(start: number): void {
  if (pos > end) throw malformed();
  windowStart = start;
  windowEnd = pos > start + windowSize ? pos : min(start + windowSize, end);
  windowText = core.encodeBinaryString(slice(bytes, start, windowEnd - start));
}

// One list for each length, because changing the length of a list is slow.
const unitLists = bareArray<number[]>();
const units = new Uint16Array(maxShortUnicode);

function readText(size: number): string {
  if (size > maxShortUnicode) return decodeUTF8(take(size));
  const input = bytes, stop = pos + size;
  let count = 0;
  for (let at = pos; at < stop;) {
    let point = input[at++];
    if (point >= 0xf0) {
      point = ((point & 7) << 18 | (input[at++] & 63) << 12 | (input[at++] & 63) << 6 | input[at++] & 63) - 0x10000;
      units[count++] = 0xd800 | point >> 10;
      point = 0xdc00 | point & 0x3ff;
    } else if (point >= 0xe0) {
      point = (point & 15) << 12 | (input[at++] & 63) << 6 | input[at++] & 63;
    } else if (point >= 0x80) {
      point = (point & 31) << 6 | input[at++] & 63;
    }
    units[count++] = point;
  }
  pos = stop;
  const list = unitLists[count] ??= [];
  for (let i = 0; i < count; i++) list[i] = units[i];
  return apply(fromCharCode, undefined, list);
}

function readBytes(size: number): Uint8Array {
  const copy = new realm.Uint8Array(size);
  bytesSet(copy, take(size));
  return copy;
}

function readExtension(size: number): unknown {
  switch (bytes[pos++]) {
    case Extension.JSON:
      return readJSON(decodeUTF8(take(size)));
    case Extension.BigInt:
      return BigInt(readASCII(size));
    case Extension.Time: {
      const milliseconds = floor(readInt32() / 1e6);
      const seconds = readInt32() * 2 ** 32 + (readInt32() >>> 0);
      return new realm.Date(seconds * 1000 + milliseconds);
    }
  }
  throw malformed();
}

function readJSON(text: string): unknown {
  try {
    return realm.parseJSON(text);
  } catch {
    // Go may not have checked it, and now finds the place.
    throw new ValueError("args: invalid JSON");
  }
}

function readArray(length: number): unknown {
  if (length > 1) {
    const first = bytes[pos];
    if (first === Code.FixExt1) return readShaped(bytes[(pos += 3) - 1]);
    if (first === Code.Ext16 && bytes[pos + 3] === Extension.NewShape) return readShaped(readNewShape(length - 1));
    if (length > 15 && (first === Code.Double || first < Code.FixMap)) return readNumbers(length);
  }
  const items = new realm.Array(length);
  for (let i = 0; i < length; i++) items[i] = read();
  return items;
}

// V8 boxes each number that a loop stores if that loop has also filled arrays of other things, so these have their own.
function readNumbers(length: number): unknown[] {
  const items = new realm.Array(length);
  let i = 0;
  for (; i < length; i++) {
    const code = bytes[pos++];
    if (code < Code.FixMap) {
      items[i] = code;
    } else if (code === Code.Double) {
      items[i] = readDouble();
    } else if (code === Code.Int16 || code === Code.Int32 || code >= Code.NegativeFixInt) {
      items[i] = readOther(code);
    } else {
      pos--;
      break;
    }
  }
  for (; i < length; i++) items[i] = read();
  return items;
}

function readMap(count: number): object {
  const object = new realm.Object() as Record<string, unknown>;
  for (let i = 0; i < count; i++) addMember(object, read() as string, read());
  return object;
}

/** Reads a shape, and returns the number by which the rest of this value refers to it. */
function readNewShape(count: number): number {
  pos++;
  const size = readUint16();
  const stop = ++pos + size;
  pos++;
  const serial = readDouble();
  const slot = serial & (recentSlots - 1);
  if (recentSerials[slot] !== serial) {
    recentShapes[slot] = readKeys(count, stop - pos);
    recentSerials[slot] = serial;
  }
  pos = stop;
  sentShapes[sentCount] = recentShapes[slot];
  return sentCount++;
}

/** Go may number the same keys anew at any time, and they keep the builder that they have earned. */
function readKeys(count: number, size: number): Shape {
  const start = pos;
  const definition = readASCII(size);
  let shape: Shape | undefined = mapGet(knownShapes, definition);
  if (shape === undefined) {
    pos = start;
    shape = { keys: bareArray(), uses: 0 };
    for (let i = 0; i < count; i++) shape.keys[i] = `${read()}`;
    if ((knownShapeBytes += size + shapeOverhead) > maxKnownShapeBytes) {
      knownShapes = new Map();
      knownShapeBytes = 0;
    }
    mapSet(knownShapes, definition, shape);
  }
  return shape;
}

function readShaped(id: number): object {
  if (id >= sentCount) throw malformed();
  const build = sentBuilders[id] ??= builderFor(realm, sentShapes[id]);
  if (build !== undefined) return build(read);
  const { keys } = sentShapes[id];
  const object = new realm.Object() as Record<string, unknown>;
  for (let i = 0; i < keys.length; i++) addMember(object, keys[i], read());
  return object;
}
