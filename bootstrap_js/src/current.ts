// The one call, or load, that the worker is running.

import { ownRealm } from "./channel.ts";
import type { Realm } from "./values/mod.ts";

/** What caused a piece of work. It travels as the async context, so that late errors can be traced. */
export interface Origin {
  id: number;
  module: string;
  func: string;
}

export const current: {
  origin: Origin;
  mode: number;
  realm: Realm;
  /** The call has its outcome, so nothing new may start on its behalf. */
  ended: boolean;
  /** The call became a stream, so the host has taken back the calls behind it. */
  streamed: boolean;
  consoleBytes: number;
} = {
  origin: { id: 0, module: "", func: "" },
  mode: 0,
  realm: ownRealm,
  ended: true,
  streamed: false,
  consoleBytes: 0,
};
