// The built-ins that the codec uses, taken before any script can patch them.
import { internals } from "../loop.ts";
import { bufferOf, uncurry } from "../primordials.ts";

export { apply, bytesSet, defineProperty, mapGet, mapSet, stringSlice } from "../primordials.ts";

type Test<T> = (value: unknown) => value is T;

// These ask V8 what a value is, so they hold across realms and cannot be fooled.
interface Core {
  isAnyArrayBuffer: Test<ArrayBufferLike>;
  isBigIntObject: Test<object>;
  isBooleanObject: Test<object>;
  isDataView: Test<DataView>;
  isDate: Test<Date>;
  isMap: Test<Map<unknown, unknown>>;
  isNumberObject: Test<object>;
  isSet: Test<Set<unknown>>;
  isStringObject: Test<object>;
  /** The length of a string in UTF-8. */
  byteLength(text: string): number;
  /** One character for each byte. */
  encodeBinaryString(bytes: Uint8Array): string;
}

export const core: Core = { ...internals.core as unknown as Core };

function getter<Result>(prototype: object, name: PropertyKey): (self: object) => Result {
  return uncurry(Object.getOwnPropertyDescriptor(prototype, name)!.get!);
}

export const { BigInt, DataView, Map, Number, String, Uint8Array, WeakMap } = globalThis;
export const { isArray } = Array;
export const { floor, max, min } = Math;
export const { getPrototypeOf, hasOwn, setPrototypeOf } = Object;
export const { isSafeInteger } = Number;
export const { fromCharCode } = String;
export const { toStringTag } = Symbol;
export const quote: (text: string) => string = JSON.stringify;
export const parseJSON: (text: string) => unknown = JSON.parse;
export const { isRawJSON } = JSON as unknown as { isRawJSON: Test<{ rawJSON: string }> };

// Inside a for-in loop V8 answers this one, unlike Object.hasOwn, without a lookup.
export const hasOwnProperty = uncurry(Object.prototype.hasOwnProperty);
export const charCodeAt = uncurry(String.prototype.charCodeAt);
export const execRegExp = uncurry(RegExp.prototype.exec);
export const timeOf = uncurry(Date.prototype.getTime);
export const booleanOf = uncurry(Boolean.prototype.valueOf);
export const bigIntOf = uncurry(BigInt.prototype.valueOf);
export const forEachInSet = uncurry(Set.prototype.forEach);
export const forEachInMap = uncurry(Map.prototype.forEach);
export const mapHas = uncurry(Map.prototype.has);
export const weakGet = uncurry(WeakMap.prototype.get);
export const weakSet = uncurry(WeakMap.prototype.set);

const typedArray = getPrototypeOf(Uint8Array.prototype);
/** Such as "Float32Array"; undefined for anything that is not a typed array. */
export const typedArrayName = getter<string | undefined>(typedArray, toStringTag);
export const lengthOf = getter<number>(typedArray, "length");
const offsetOf = getter<number>(typedArray, "byteOffset");

const viewBuffer = getter<ArrayBufferLike>(DataView.prototype, "buffer");
const viewOffset = getter<number>(DataView.prototype, "byteOffset");
const viewLength = getter<number>(DataView.prototype, "byteLength");

export function bytesOfView(view: DataView): Uint8Array {
  return new Uint8Array(viewBuffer(view), viewOffset(view), viewLength(view));
}

/** Like subarray, which asks a patchable constructor. */
export function slice(bytes: Uint8Array, start: number, size: number): Uint8Array {
  return new Uint8Array(bufferOf(bytes), offsetOf(bytes) + start, size);
}

const viewMethods = Object.create(null, Object.getOwnPropertyDescriptors(DataView.prototype));

/** A view whose methods no script can patch. V8 inlines them, as it does not captured ones. */
export function safeView(bytes: Uint8Array): DataView {
  return setPrototypeOf(new DataView(bufferOf(bytes), offsetOf(bytes), lengthOf(bytes)), viewMethods);
}

/** An array with no prototype, so that filling it meets no setter. */
export function bareArray<T>(): T[] {
  return setPrototypeOf([], null);
}

const textEncoder = new TextEncoder();
const textDecoder = new TextDecoder("utf-8", { ignoreBOM: true });
export const encodeUTF8 = textEncoder.encodeInto.bind(textEncoder);
export const decodeUTF8 = textDecoder.decode.bind(textDecoder);
