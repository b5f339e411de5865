// Rewrites stack traces so that they show the user's frames alone, at the user's files, lines and columns.

import type { SourceMap, SourceMapping } from "node:module";
import { findBuiltin, nodeModule } from "./builtins.ts";
import { eachMatch, exec, indexOf, newTable, parseJSON, slice, type Table } from "./intrinsics.ts";
import type { Script } from "./script.ts";

export interface Place {
  file: string;
  line: number;
  column: number;
}

interface Origin extends Pick<Script, "filename" | "map" | "transpiled"> {
  parsedMap?: SourceMap;
}

const origins: Table<Origin> = newTable();
let lastForgotten = "";

export function remember({ url, filename, map, transpiled }: Script): void {
  origins[url] = { filename, map, transpiled, parsedMap: undefined };
}

/** Lags by one script, because the error of a script that failed to load is yet to be located. */
export function forget(url: string): void {
  if (url !== lastForgotten) delete origins[lastForgotten];
  lastForgotten = url;
}

/** Where a position in the code that V8 ran lies in the user's source. */
export function placeOf(url: string, line: number, column: number): Place {
  const origin = origins[url];
  const entry = origin.map ? findMapping(origin, line, column) : undefined;
  if (entry?.originalSource === undefined) return { file: origin.filename, line, column };
  return {
    file: origin.transpiled ? origin.filename : entry.originalSource,
    line: entry.originalLine + 1,
    column: entry.originalColumn + 1 + (entry.generatedLine === line - 1 ? column - 1 - entry.generatedColumn : 0),
  };
}

function findMapping(origin: Origin, line: number, column: number): SourceMapping | undefined {
  try {
    if (!origin.parsedMap) {
      const { Buffer } = findBuiltin("buffer") as unknown as typeof import("node:buffer");
      origin.parsedMap = new (nodeModule().SourceMap)(parseJSON(Buffer.from(origin.map!, "base64").toString()));
    }
    return origin.parsedMap.findEntry(line - 1, column - 1) as SourceMapping;
  } catch {
    // A damaged map must not hide the error that is being reported.
    return origin.map = undefined;
  }
}

const lines = /\n[^\n]*|[^\n]+/g;
const framePattern = /^(\n? +at .{0,500}?)((?:script:\d+\/|blob:null\/)[\w.-]*):(\d+):(\d+)(.*)$/;
const otherFrame =
  /^\n? +at (?:.*[ (])?(?:(?:ext|node|data|vm|script|blob):|<anonymous>|index \d|native\b).*?( \{|,)?$/;

type Located = { stack: string } & Partial<Place>;

// A function that fails mostly fails in one of a few places again, if with another message.
const maxKnownFrames = 16;
const maxKnownLength = 4 << 10;
let knownFrames: Table<Located> = newTable();
let knownCount = 0;

/** Keeps the user's frames and every line that is no frame, and gives the place of the innermost frame. */
export function locate(stack: string): Located {
  const start = indexOf(stack, "\n    at ");
  if (start < 0) return rewrite(stack);
  const frames = slice(stack, start);
  let known = knownFrames[frames];
  if (known === undefined) {
    if (++knownCount % maxKnownFrames === 0) knownFrames = newTable();
    known = rewrite(frames);
    if (frames.length <= maxKnownLength) knownFrames[frames] = known;
  }
  return { stack: slice(stack, 0, start) + known.stack, file: known.file, line: known.line, column: known.column };
}

function rewrite(stack: string): Located {
  let text = "";
  let first: Place | undefined;
  eachMatch(lines, stack, ({ 0: line }) => {
    const frame = exec(framePattern, line);
    if (frame && frame[2] in origins) {
      const place = placeOf(frame[2], +frame[3], +frame[4]);
      first ??= place;
      text += `${frame[1]}${place.file}:${place.line}:${place.column}${frame[5]}`;
    } else {
      // A printed error may continue on the line of its last frame.
      const other = exec(otherFrame, line);
      text += other ? other[1] ?? "" : line;
    }
  });
  return { stack: text, file: first?.file, line: first?.line, column: first?.column };
}
