// A user's source, made ready for V8: JavaScript text under a URL that identifies it in stacks.

import { nodeModule } from "./builtins.ts";
import { exec, lastIndexOf, MainError, slice } from "./intrinsics.ts";

export interface Script {
  filename: string;
  code: string;
  url: string;
  /** The base64 text of the inline source map, if there is one. */
  map: string | undefined;
  /** Whether the map leads from code back to filename, rather than to the files that it names. */
  transpiled: boolean;
}

/** The source does not parse. Line and column count from 1, and are 0 when unknown. */
export class CompileError extends MainError {
  override name = "SyntaxError";
  constructor(message: string, readonly file: string, readonly line: number, readonly column: number) {
    super(message);
  }
}

let scriptCount = 0;

export function fromJavaScript(filename: string, source: string): Script {
  let code = withoutByteOrderMark(source);
  // We apply the map ourselves; left in place, Deno would apply it too, but only to some forms of script.
  const mapAt = lastIndexOf(code, "\n//# sourceMappingURL=data:");
  const map = mapAt < 0 ? undefined : exec(/^\n[^\n,]*;base64,([\w+/=]+)\s*$/, slice(code, mapAt))?.[1];
  if (map) code = slice(code, 0, mapAt);
  const url = `script:${++scriptCount}/${exec(/[\w.-]*$/, slice(filename, -100))![0]}`;
  return { filename, code, url, map, transpiled: false };
}

export function fromTypeScript(filename: string, source: string): Script {
  const options = { mode: "transform", sourceMap: true } as const;
  let code: string;
  try {
    code = nodeModule().stripTypeScriptTypes(withoutByteOrderMark(source), options);
  } catch (error) {
    const { message } = error as Error;
    const place = exec(/\n +at file:\S+:(\d+):(\d+)/, message);
    throw new CompileError(
      exec(/^(?:SyntaxError: )?(.*)/, message)![1],
      filename,
      +(place?.[1] ?? 0),
      +(place?.[2] ?? 0),
    );
  }
  return { ...fromJavaScript(filename, code), transpiled: true };
}

function withoutByteOrderMark(source: string): string {
  return source[0] === "\ufeff" ? slice(source, 1) : source;
}
