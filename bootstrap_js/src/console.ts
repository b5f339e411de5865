// The console that scripts see: Deno's formatting, with each line sent to the host.

import { appendText, borrowFrame, Kind, Mode, sendBorrowed } from "./channel.ts";
import { current } from "./current.ts";
import { internals } from "./loop.ts";
import { locate } from "./modules/mod.ts";
import { apply, keys, stringIncludes, stringSlice } from "./primordials.ts";

type Method = (...args: unknown[]) => void;

/** The methods that only print, in the order of consoleLevels in protocol/messages.go. */
const LEVELS = ["log", "debug", "info", "warn", "error"];
/** The level of the other methods, such as assert, by the one that Deno prints at. */
const FROM_DENO_LEVEL = [1, 0, 3, 4];

const { Console } = internals;
const methods = keys(console).filter((name) => typeof console[name as keyof Console] === "function")
  .map((name) => ({ name, level: LEVELS.indexOf(name) }));

let limit = 0;

export function setConsoleLimit(bytes: number): void {
  limit = bytes;
}

function sendLine(text: string, level: number): void {
  if (stringIncludes(text, "\n    at ")) text = locate(text).stack;
  // The host cuts at the limit and says so. For that it must see the limit passed, once.
  const line = stringSlice(text, 0, limit + 1 - current.consoleBytes);
  current.consoleBytes += line.length + 1;
  const out = borrowFrame();
  appendText(out, line);
  sendBorrowed(out, Kind.Console, current.origin.id, level, 0);
}

/** What Deno would print for the usual line of strings and numbers, in a fraction of its time. */
function plainLine(args: unknown[]): string | undefined {
  let line = "";
  for (let i = 0; i < args.length; i++) {
    const arg = args[i];
    const plain = typeof arg === "string"
      ? i > 0 || args.length === 1 || !stringIncludes(arg, "%")
      : typeof arg === "boolean" || (typeof arg === "number" && (arg !== 0 || 1 / arg > 0));
    if (!plain) return undefined;
    line += i > 0 ? " " + arg : arg;
  }
  return line;
}

/** Makes a console for one realm, with its own counters, timers and indentation. */
export function createConsole(): Console {
  const facade: Record<string, Method> = {};
  let real: Record<string, Method> | undefined;
  let printLevel = -1;
  let mayIndent = false;
  const print = (text: string, denoLevel: number): void =>
    sendLine(stringSlice(text, 0, -1), printLevel >= 0 ? printLevel : FROM_DENO_LEVEL[denoLevel] ?? 0);
  for (let i = 0; i < methods.length; i++) {
    const { name, level } = methods[i];
    facade[name] = (...args) => {
      if (current.mode & Mode.Mute || current.consoleBytes > limit) return;
      const line = level < 0 || mayIndent ? undefined : plainLine(args);
      if (line !== undefined) return sendLine(line, level);
      real ??= new Console(print) as unknown as Record<string, Method>;
      printLevel = level;
      mayIndent ||= name === "group" || name === "groupCollapsed";
      if (real[name] !== undefined) apply(real[name], real, args);
    };
  }
  return facade as unknown as Console;
}
