// Describes what a script threw, as protocol.Failure.

import { isNativeError } from "./loop.ts";
import { CompileError, locate } from "./modules/mod.ts";
import { Error, keys, String, stringIncludes, stringSlice } from "./primordials.ts";
import { stackOf } from "./trace.ts";
import { encode, Output, ValueError } from "./values/mod.ts";

export interface Failure {
  kind: string;
  name?: string;
  message: string;
  stack?: string;
  file?: string;
  line?: number;
  column?: number;
  fields?: Record<string, unknown>;
  cause?: Failure;
}

/** A failure that is the worker's finding, not a script's exception. */
export class Refusal extends Error {
  constructor(readonly kind: "no_function" | "value", message: string) {
    super(message);
  }
}

const MAX_TEXT = 32 << 10;
const MAX_FIELD_BYTES = 256 << 10;
const MAX_CAUSES = 5;
const ALLOCATION_FAILURES = [
  "Array buffer allocation failed",
  "Failed to allocate",
  "could not allocate memory",
  "Unable to grow instance memory",
  "Out of memory",
];

const { inspect } = Deno;

/** Never throws, whatever getters and proxies the thrown value has. */
export function describe(thrown: unknown, causes = 0): Failure {
  try {
    return describeUnguarded(thrown, causes);
  } catch {
    return { __proto__: null, kind: "thrown", message: "the script threw a value that cannot be read" } as Failure;
  }
}

function describeUnguarded(thrown: unknown, causes: number): Failure {
  // With every field in place, no assignment can meet a setter. An object with no prototype is slower to encode.
  const failure: Failure = {
    kind: "thrown",
    name: undefined,
    message: "",
    stack: undefined,
    file: undefined,
    line: undefined,
    column: undefined,
    fields: undefined,
    cause: undefined,
  };
  if (thrown instanceof Refusal || thrown instanceof ValueError) {
    failure.kind = thrown instanceof Refusal ? thrown.kind : "value";
    failure.message = text(thrown.message);
    return failure;
  }
  if (typeof thrown !== "object" || thrown === null) {
    failure.message = text(thrown);
    failure.fields = ownFields({ value: thrown });
    return failure;
  }
  const { name, message, cause } = thrown as Partial<Error>;
  const stack = stackOf(thrown);
  const isError = isNativeError(thrown) || typeof stack === "string";
  failure.name = typeof name === "string" ? text(name) : "";
  failure.message = text(isError || typeof message === "string" ? message ?? "" : inspect(thrown));
  if (thrown instanceof CompileError) {
    failure.kind = "compile";
    setPlace(failure, thrown);
    return failure;
  }
  if (typeof stack === "string") {
    const located = locate(text(stack));
    failure.stack = located.stack;
    setPlace(failure, located);
  }
  failure.fields = ownFields(thrown);
  if (cause !== undefined && causes < MAX_CAUSES) failure.cause = describe(cause, causes + 1);
  if (name === "NotCapable" || failure.cause?.kind === "denied") failure.kind = "denied";
  if (name === "RangeError" && isAllocationFailure(failure.message)) failure.kind = "memory";
  return failure;
}

function text(value: unknown): string {
  return stringSlice(String(value), 0, MAX_TEXT);
}

function setPlace(failure: Failure, place: { file?: string; line?: number; column?: number }): void {
  failure.file = place.file;
  failure.line = place.line;
  failure.column = place.column;
}

function isAllocationFailure(message: string): boolean {
  for (let i = 0; i < ALLOCATION_FAILURES.length; i++) {
    if (stringIncludes(message, ALLOCATION_FAILURES[i])) return true;
  }
  return false;
}

/** The error's own fields, less those that cannot cross: a cycle in one must not hide the error. */
function ownFields(error: object): Record<string, unknown> | undefined {
  const names = keys(error);
  if (names.length === 0) return undefined;
  const fields: Record<string, unknown> = { __proto__: null };
  const trial = new Output();
  for (let i = 0; i < names.length; i++) {
    const name = names[i];
    if (name === "name" || name === "message" || name === "stack" || name === "cause") continue;
    const before = trial.length;
    try {
      const value = (error as Record<string, unknown>)[name];
      encode(trial, { [name]: value }, 0);
      if (trial.length <= MAX_FIELD_BYTES) fields[name] = value;
      else trial.length = before;
    } catch {
      trial.length = before;
    }
  }
  return fields;
}
