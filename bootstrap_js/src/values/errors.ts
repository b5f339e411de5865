import { execRegExp, Map, mapHas, mapSet, quote, stringSlice } from "./intrinsics.ts";
import { limits } from "./wire.ts";

const maxPathSteps = 16;
const maxKeyLength = 64;
const identifier = /^[A-Za-z_$][\w$]*$/;

/** A value that cannot cross. The message starts with its path. */
export class ValueError extends Error {
  // The implicit constructor would spread its arguments through a patchable iterator.
  constructor(message: string) {
    super(message);
  }
}

interface Step {
  holder: object;
  key: string | number;
  inner: Step | undefined;
}

/** A ValueError on its way up. It gathers its path from the inside out, so success pays nothing for paths. */
export class Refusal {
  #reason: string;
  #path: Step | undefined;

  constructor(reason: string) {
    this.#reason = reason;
  }

  /** Notes that an error came from holder[key], if it is a Refusal, and returns it. */
  static within(error: unknown, holder: object, key: string | number): unknown {
    if (error instanceof Refusal) error.#path = { holder, key, inner: error.#path };
    return error;
  }

  /** A cycle shows as a limit that was passed, and is told from one by an object that is twice on the path. */
  toValueError(): ValueError {
    const holders = new Map<object, true>();
    let path = "$";
    for (let step = this.#path, steps = 0; step !== undefined; step = step.inner, steps++) {
      if (mapHas(holders, step.holder)) {
        return new ValueError(`${path}: a cycle: it refers to a value that contains it`);
      }
      mapSet(holders, step.holder, true);
      if (steps < maxPathSteps) path += describe(step.key);
      else if (steps === maxPathSteps) path += "...";
    }
    return new ValueError(`${path}: ${this.#reason}`);
  }
}

function describe(key: string | number): string {
  if (typeof key === "number") return `[${key}]`;
  if (key.length > maxKeyLength) key = stringSlice(key, 0, maxKeyLength) + "...";
  return execRegExp(identifier, key) ? `.${key}` : `[${quote(key)}]`;
}

export function tooLarge(): Refusal {
  return new Refusal(`too large: the limit is ${limits.maxBytes} bytes`);
}

export function tooDeep(): Refusal {
  return new Refusal(`nested too deep: the depth limit is ${limits.maxDepth}`);
}
