// The console that scripts see: Deno's formatting, with each line sent to the host.

import { appendText, borrowFrame, Kind, Mode, sendBorrowed } from "./channel.ts";
import { current } from "./current.ts";
import { internals } from "./loop.ts";
import { locate } from "./modules/mod.ts";
import { apply, keys, stringIncludes, stringSlice } from "./primordials.ts";

type Method = (...args: unknown[]) => void;

/** Indexes into consoleLevels of protocol/messages.go, by the level that Deno prints at: debug, log, warn, error. */
const LEVELS = [1, 0, 3, 4];
const INFO = 2;

const { Console } = internals;
const methodNames = keys(console).filter((name) => typeof console[name as keyof Console] === "function");

let limit = 0;
let inInfo = false;

export function setConsoleLimit(bytes: number): void {
  limit = bytes;
}

function print(text: string, level: number): void {
  if (stringIncludes(text, "\n    at ")) text = locate(stringSlice(text, 0, -1)).stack + "\n";
  // The host cuts at the limit and says so. For that it must see the limit passed, once.
  const line = stringSlice(stringSlice(text, 0, -1), 0, limit + 1 - current.consoleBytes);
  current.consoleBytes += line.length + 1;
  const out = borrowFrame();
  appendText(out, line);
  sendBorrowed(out, Kind.Console, current.origin.id, inInfo ? INFO : LEVELS[level] ?? 0, 0);
}

/** Makes a console for one realm, with its own counters, timers and indentation. */
export function createConsole(): Console {
  const facade: Record<string, Method> = {};
  let real: Record<string, Method> | undefined;
  for (let i = 0; i < methodNames.length; i++) {
    const name = methodNames[i];
    facade[name] = (...args) => {
      if (current.mode & Mode.Mute || current.consoleBytes > limit) return;
      real ??= new Console(print) as unknown as Record<string, Method>;
      inInfo = name === "info";
      if (real[name] !== undefined) apply(real[name], real, args);
    };
  }
  return facade as unknown as Console;
}
