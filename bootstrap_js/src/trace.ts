// Reads an error's stack without paying for frames that are not the script's. Deno takes 7 µs to format each.

import { getOwnPropertyDescriptor, stringSlice } from "./primordials.ts";

interface CallSite {
  getScriptNameOrSourceURL(): string | null;
  toString(): string;
}

const { getPrototypeOf } = Object;
const { deleteProperty, set } = Reflect;

function format({ name, message }: Error, sites: CallSite[]): string {
  let text = message === "" ? `${name}` : `${name}: ${message}`;
  for (let i = 0; i < sites.length; i++) {
    // Deno's own scripts and the bootstrap are named ext:.
    const script = sites[i].getScriptNameOrSourceURL();
    if (script && stringSlice(script, 0, 4) !== "ext:") text += "\n    at " + sites[i].toString();
  }
  return text;
}

/** V8 formats a stack when it is first read, through the hook on the Error class of the error's realm. */
export function stackOf(error: Partial<Error>): unknown {
  let base;
  for (let owner = getPrototypeOf(error), depth = 0; owner && depth < 10; owner = getPrototypeOf(owner), depth++) {
    const type = getOwnPropertyDescriptor(owner, "constructor")?.value;
    if (type?.name === "Error") base = type;
  }
  if (!base || "prepareStackTrace" in base || !set(base, "prepareStackTrace", format)) return error.stack;
  try {
    return error.stack;
  } finally {
    deleteProperty(base, "prepareStackTrace");
  }
}
