// Exceptions and rejections that nothing handles. They are reported, and never end the process.

import { Kind, send } from "./channel.ts";
import { current, type Origin } from "./current.ts";
import { describe } from "./failure.ts";
import { getAsyncContext, preventDefault } from "./loop.ts";

const MAX_REPORTS_PER_CALL = 10;

let reportedDuring = 0;
let reports = 0;
let first: { id: number; error: unknown } | undefined;

export function reportUncaught(error: unknown, origin: Origin | undefined): void {
  const { id } = current.origin;
  const late = origin?.id !== id || current.ended;
  if (!late && first?.id !== id) first = { id, error };
  reports = reportedDuring === id ? reports + 1 : 1;
  reportedDuring = id;
  if (reports > MAX_REPORTS_PER_CALL) return;
  const report = { __proto__: null, module: origin?.module, func: origin?.func, late, failure: describe(error) };
  try {
    send(Kind.Uncaught, id, 0, 0, report);
  } catch {
    // Past the size limit for values. The call itself is unharmed.
  }
}

/** The first error that the running call left uncaught, if any. */
export function firstUncaught(): { error: unknown } | undefined {
  return first?.id === current.origin.id ? first : undefined;
}

addEventListener("error", (event) => {
  preventDefault(event);
  reportUncaught(event.error, getAsyncContext() as Origin | undefined);
});

addEventListener("unhandledrejection", (event) => {
  preventDefault(event);
  reportUncaught(event.reason, getAsyncContext() as Origin | undefined);
});
