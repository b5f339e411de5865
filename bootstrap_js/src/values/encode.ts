// Writes a script's value as JSON.stringify would see it, keeping what JSON would lose.
import { Refusal, tooDeep, tooLarge } from "./errors.ts";
import {
  apply,
  BigInt,
  bigIntOf,
  booleanOf,
  bytesOfView,
  core,
  execRegExp,
  forEachInMap,
  forEachInSet,
  getPrototypeOf,
  hasOwn,
  hasOwnProperty,
  isArray,
  isRawJSON,
  isSafeInteger,
  lengthOf,
  mapHas,
  Number,
  parseJSON,
  String,
  timeOf,
  toStringTag,
  typedArrayName,
  Uint8Array,
  weakGet,
  WeakMap,
  weakSet,
} from "./intrinsics.ts";
import type { Output } from "./output.ts";
import {
  headroom,
  writeBigInt,
  writeByte,
  writeBytes,
  writeHeader,
  writeNumber,
  writeString,
  writeTime,
} from "./scalars.ts";
import { Code, Format, limits } from "./wire.ts";

type Key = string | number;

const integer = /^-?\d+$/;

// The format of the value being written.
let forRow = false;

/** Appends one value. It throws a ValueError, or what a getter or toJSON threw, and then leaves `out` as it was. */
export function encode(out: Output, value: unknown, format: number): void {
  const start = out.length;
  // A getter can bring us here again, by logging or calling the host.
  const outerForRow = forRow;
  out.limit = start + limits.maxBytes;
  forRow = format === Format.Row;
  try {
    if (typeof value === "function" || typeof value === "symbol") throw cannotCross(value);
    writeElement(out, value, "", 0);
    if (out.length > out.limit) throw tooLarge();
  } catch (error) {
    out.length = start;
    throw error instanceof Refusal ? error.toValueError() : error;
  } finally {
    out.limit = Infinity;
    forRow = outerForRow;
  }
}

function cannotCross(value: unknown): Refusal {
  return new Refusal(`a ${typeof value} cannot cross to Go`);
}

function makeRoom(out: Output): void {
  if (out.length + headroom <= out.capacity) return;
  if (out.length > out.limit) throw tooLarge();
  out.reserve(headroom);
}

/** Writes a value, or returns false for one that JSON leaves out. `key` is undefined for the result of a toJSON. */
function write(out: Output, value: unknown, key: Key | undefined, depth: number): boolean {
  makeRoom(out);
  if (typeof value === "string") {
    writeString(out, value);
  } else if (typeof value === "number") {
    if (forRow && value - value !== 0) throw new Refusal(`${value} is not a value in SQL`);
    writeNumber(out, value);
  } else if (typeof value === "object") {
    if (value === null) writeByte(out, Code.Nil);
    else if ("toJSON" in value && key !== undefined) return writeWithToJSON(out, value, key, depth);
    else writeObject(out, value, depth);
  } else if (typeof value === "boolean") {
    writeByte(out, value ? Code.True : Code.False);
  } else if (typeof value === "bigint") {
    writeBigInt(out, value);
  } else {
    if (!forRow) return false;
    if (value !== undefined) throw cannotCross(value);
    writeByte(out, Code.Nil);
  }
  return true;
}

function writeElement(out: Output, value: unknown, key: Key, depth: number): void {
  if (!write(out, value, key, depth)) writeByte(out, Code.Nil);
}

function writeWithToJSON(out: Output, value: { toJSON: unknown }, key: Key, depth: number): boolean {
  const toJSON = choseToJSON(value) ? value.toJSON : undefined;
  return write(out, typeof toJSON === "function" ? apply(toJSON, value, [`${key}`]) : value, undefined, depth);
}

// A Date's and a Buffer's own toJSON would lose their type, and one that a script has put on Object.prototype or
// Array.prototype would change every other call's result.
function choseToJSON(value: object): boolean {
  let owner = value;
  while (!hasOwn(owner, "toJSON")) {
    owner = getPrototypeOf(owner);
    if (owner === null) return true; // a Proxy
  }
  if (owner === value) return true;
  const parent = getPrototypeOf(owner);
  if (parent === null) return !hasOwn(owner, "isPrototypeOf");
  if (getPrototypeOf(parent) === null && (isArray(owner) || core.isDate(value))) return false;
  return typedArrayName(value) === undefined;
}

// Asking V8 what an object is takes several native calls, so we remember the constructors that make ordinary ones.
const ordinaryConstructors = new WeakMap<object, true>();
let lastOrdinary: unknown = Object;

function writeObject(out: Output, value: object, depth: number): void {
  if (isArray(value)) return writeArray(out, value, value.length, depth);
  const constructor = value.constructor;
  if (constructor === undefined) {
    if (isRawJSON(value)) return writeRawJSON(out, value.rawJSON, depth);
  } else if (constructor !== lastOrdinary) {
    if (weakGet(ordinaryConstructors, constructor)) lastOrdinary = constructor;
    else if (writeBuiltIn(out, value, depth)) return;
    else if (makesOrdinary(constructor, value)) weakSet(ordinaryConstructors, constructor, true);
  }
  writeMembers(out, value as Record<string, unknown>, depth);
}

function writeRawJSON(out: Output, text: string, depth: number): void {
  const parsed = parseJSON(text);
  const rounded = typeof parsed === "number" && !isSafeInteger(parsed) && execRegExp(integer, text);
  write(out, rounded ? BigInt(text) : parsed, undefined, depth);
}

function makesOrdinary(constructor: unknown, sample: object): boolean {
  return typeof constructor === "function" && constructor.prototype === getPrototypeOf(sample) &&
    !(toStringTag in sample) && !("getTime" in sample);
}

function writeBuiltIn(out: Output, value: object, depth: number): boolean {
  const name = typedArrayName(value);
  if (name === "Uint8Array") writeBytes(out, value as Uint8Array);
  else if (name !== undefined) writeArray(out, value as Float64Array, lengthOf(value), depth);
  else if (core.isDate(value)) writeTime(out, timeOf(value));
  else if (core.isMap(value)) writeMap(out, value, depth);
  else if (core.isSet(value)) writeSet(out, value, depth);
  else if (core.isAnyArrayBuffer(value)) writeBytes(out, new Uint8Array(value));
  else if (core.isDataView(value)) writeBytes(out, bytesOfView(value));
  else if (core.isNumberObject(value)) write(out, +value, undefined, depth);
  else if (core.isStringObject(value)) write(out, `${value}`, undefined, depth);
  else if (core.isBooleanObject(value)) write(out, booleanOf(value), undefined, depth);
  else if (core.isBigIntObject(value)) write(out, bigIntOf(value), undefined, depth);
  else return false;
  return true;
}

function writeArray(out: Output, items: ArrayLike<unknown>, length: number, depth: number): void {
  if (depth >= limits.maxDepth) throw tooDeep();
  if (length > out.limit - out.length) throw tooLarge();
  if (length < 16) writeByte(out, Code.FixArray | length);
  else writeHeader(out, Code.Array32, length);
  let i = 0;
  try {
    if (length > 15 && !forRow && typeof items[0] === "number") i = writeNumbers(out, items, length);
    for (; i < length; i++) writeElement(out, items[i], i, depth + 1);
  } catch (error) {
    throw Refusal.within(error, items, i);
  }
}

/** Writes the numbers that an array starts with, and returns how many. A loop of their own keeps them unboxed. */
function writeNumbers(out: Output, items: ArrayLike<unknown>, length: number): number {
  let i = 0;
  for (; i < length; i++) {
    const item = items[i];
    if (typeof item !== "number") break;
    makeRoom(out);
    writeNumber(out, item);
  }
  return i;
}

/** Starts an array or a map whose count is not yet known, and returns where the count goes. */
function begin(out: Output, code: Code, depth: number): number {
  if (depth >= limits.maxDepth) throw tooDeep();
  out.bytes[out.length] = code;
  return (out.length += 5) - 4;
}

function writeMember(out: Output, key: string, value: unknown, depth: number): boolean {
  const start = out.length;
  makeRoom(out);
  writeString(out, key);
  if (write(out, value, key, depth)) return true;
  out.length = start;
  return false;
}

function writeMembers(out: Output, value: Record<string, unknown>, depth: number): void {
  const countAt = begin(out, Code.Map32, depth);
  let count = 0, current = "";
  try {
    // for-in, unlike Object.keys, lets V8 load each value straight from its slot.
    for (const key in value) {
      if (!hasOwnProperty(value, key)) continue;
      current = key;
      if (writeMember(out, key, value[key], depth + 1)) count++;
    }
  } catch (error) {
    throw Refusal.within(error, value, current);
  }
  out.view.setInt32(countAt, count);
}

function writeSet(out: Output, set: Set<unknown>, depth: number): void {
  const countAt = begin(out, Code.Array32, depth);
  let count = 0;
  try {
    forEachInSet(set, (item) => {
      writeElement(out, item, count, depth + 1);
      count++;
    });
  } catch (error) {
    throw Refusal.within(error, set, count);
  }
  out.view.setInt32(countAt, count);
}

/** A Map is an object if its keys make distinct names, and otherwise a list of pairs. */
function writeMap(out: Output, map: Map<unknown, unknown>, depth: number): void {
  const asObject = !forRow && hasNames(map);
  const countAt = begin(out, asObject ? Code.Map32 : Code.Array32, depth);
  let count = 0, current: Key = 0;
  try {
    forEachInMap(map, (value, key) => {
      if (asObject) {
        if (writeMember(out, current = String(key), value, depth + 1)) count++;
      } else {
        current = count++;
        makeRoom(out);
        writeArray(out, [key, value], 2, depth + 1);
      }
    });
  } catch (error) {
    throw Refusal.within(error, map, current);
  }
  out.view.setInt32(countAt, count);
}

function hasNames(map: Map<unknown, unknown>): boolean {
  let named = true;
  forEachInMap(map, (_, key) => {
    if (typeof key === "string" || !named) return;
    const name = typeof key === "number" || typeof key === "bigint" ? `${key}` : undefined;
    named = name !== undefined && !mapHas(map, name) && !(typeof key === "bigint" && mapHas(map, Number(key)));
  });
  return named;
}
