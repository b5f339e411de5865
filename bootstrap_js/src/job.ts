// The life of one call or load: it starts, settles, has its leftovers swept, and is answered.

import { beginFrame, Flag, Kind, Mode, sendFrame } from "./channel.ts";
import { current, type Origin } from "./current.ts";
import { describe } from "./failure.ts";
import {
  cancelWait,
  drainMicrotasks,
  hasPendingWork,
  isAwaitingIdle,
  isPromise,
  keepAlive,
  nextTurn,
  setAsyncContext,
  whenIdle,
} from "./loop.ts";
import { endCall } from "./net/mod.ts";
import { exit, now, Promise, promiseThen, stringSlice } from "./primordials.ts";
import { collect, isSource, stream } from "./streams.ts";
import { cancelTimers } from "./timers.ts";
import { firstUncaught } from "./uncaught.ts";
import { encode, Output } from "./values/mod.ts";

/** How long work that cannot be cancelled, such as a digest nobody awaits, may take to end by itself. */
const LEFTOVER_MILLIS = 20;

const outcome = new Output();
let flags = 0;
let startedAt = 0;
/** Set while the job waits on the event loop: it carries on with the next frame. */
let resume: (() => void) | undefined;

/**
 * Runs work as a job and returns true if it has been answered. Otherwise the caller must return to the
 * event loop, and next is called after the answer.
 */
export function runJob(origin: Origin, mode: number, time: number, work: () => unknown, next: () => void): boolean {
  current.origin = origin;
  current.mode = mode;
  current.ended = current.streamed = false;
  current.consoleBytes = 0;
  startedAt = time;
  setAsyncContext(origin);
  try {
    settle(work());
  } catch (error) {
    fail(error);
  }
  // What the call's microtasks do, even spin or exit, must happen before its answer.
  drainMicrotasks();
  setAsyncContext(undefined);
  if (current.ended && sweep()) return answer();
  resume = next;
  if (current.ended) nextTurn(finish);
  else if (!isAwaitingIdle()) whenIdle(stuck); // A load may be waiting for that itself.
  return false;
}

function settle(value: unknown): void {
  if (typeof value !== "object" || value === null) return succeed(value);
  if (typeof (value as PromiseLike<unknown>).then === "function") {
    return wait(isPromise(value) ? value : new Promise((resolve) => resolve(value)), settle);
  }
  if (isSource(value)) return wait(current.mode & Mode.Stream ? stream(value) : collect(value), succeed);
  succeed(value);
}

function wait(promise: Promise<unknown>, then: (value: unknown) => void): void {
  const { origin } = current;
  const abandoned = (): boolean => current.origin !== origin || current.ended;
  promiseThen(promise, (value) => {
    try {
      if (!abandoned()) then(value);
    } catch (error) {
      fail(error);
    }
  }, (error) => abandoned() || fail(error));
}

function succeed(value: unknown): void {
  beginFrame(outcome);
  encode(outcome, value, current.mode & Mode.Format);
  end(0);
}

function fail(error: unknown): void {
  const failure = describe(error);
  try {
    beginFrame(outcome);
    encode(outcome, failure, 0);
  } catch {
    // The details are past the limits for a value; the bare error still goes.
    beginFrame(outcome);
    encode(outcome, { __proto__: null, kind: failure.kind, message: stringSlice(failure.message, 0, 200) }, 0);
  }
  const threw = failure.kind === "thrown" || failure.kind === "denied";
  end(failure.kind === "memory" || (threw && current.mode & Mode.Strict) ? Flag.Failed | Flag.Spent : Flag.Failed);
}

function end(resultFlags: number): void {
  flags = resultFlags;
  current.ended = true;
  if (resume === undefined) return;
  cancelWait();
  nextTurn(finish);
}

/** Nothing can settle the job any more. An uncaught error is the likely reason; otherwise it will time out. */
function stuck(): void {
  const uncaught = firstUncaught();
  if (uncaught === undefined) keepAlive();
  else fail(uncaught.error);
}

/** Cancels the job's timers and fetches, and reports whether that left nothing running. */
function sweep(): boolean {
  cancelTimers();
  endCall();
  return !hasPendingWork();
}

function finish(): void {
  if (sweep()) return answerAndResume();
  whenIdle(() =>
    nextTurn(() => {
      if (!sweep()) flags |= Flag.Spent;
      answerAndResume();
    }), LEFTOVER_MILLIS);
}

function answerAndResume(): void {
  const next = resume!;
  resume = undefined;
  answer();
  next();
}

function answer(): true {
  sendFrame(outcome, Kind.Result, current.origin.id, flags, now() - startedAt);
  // What the call left behind would harm the next one, so there is none: the host replaces this worker.
  if (flags & Flag.Spent) exit(0);
  return true;
}
