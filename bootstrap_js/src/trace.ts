// Reads an error's stack with V8's own formatter, which takes a tenth of the time of Deno's.
//
// V8 formats a stack when it is first read, and hands that job to Deno unless it is already formatting another. So the
// stack is read from within the formatting of a decoy that has no frames.

import { Error } from "./primordials.ts";

const { captureStackTrace } = Error;

let wanted: Partial<Error> | undefined;

class Decoy {
  declare stack: string;

  get message(): string {
    try {
      void wanted!.stack;
    } catch {
      // A script's getter must not throw into Deno's formatter. It throws again in stackOf.
    }
    return "";
  }
}

/** No frame is kept below a function that is not running. */
function notRunning(): void {}

export function stackOf(error: Partial<Error>): unknown {
  const type: unknown = error.constructor;
  // A script that formats stacks itself is left to it.
  if (typeof type === "function" && !("prepareStackTrace" in type || "prepareStackTrace" in Error)) {
    const decoy = new Decoy();
    captureStackTrace(decoy, notRunning);
    wanted = error;
    void decoy.stack;
    wanted = undefined;
  }
  return error.stack;
}
