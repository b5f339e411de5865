// What the scripts' isolate and the gateway say to each other. Messages are tuples, which clone fastest.

import { stringIndexOf, stringSlice } from "../primordials.ts";

/** The gateway's first message. The rules are netpolicy.Rules. */
export interface Settings {
  allow: string[];
  deny: string;
  ipv4OnlyPorts: number[];
  rootCAs: string;
}

export const enum Say {
  Request,
  Response,
  Failure,
  Cancel,
  Chunk,
  End,
  Credit,
}

/** A whole body, none, or true for one that follows in chunks. */
export type Body = Uint8Array<ArrayBuffer> | string | null | true;

/** Each header's name and value, as lines. Neither can hold a line break. */
export type HeaderLines = string;

export type RequestMessage = [
  say: Say.Request,
  id: number,
  url: string,
  method: string,
  headers: HeaderLines,
  redirect: RequestRedirect,
  body: Body,
];

export type ResponseMessage = [
  say: Say.Response,
  id: number,
  /** The final URL if there was a redirect. */
  redirectedTo: string | null,
  status: number,
  statusText: string,
  headers: HeaderLines,
  body: Body,
];

export type FailureMessage = [say: Say.Failure, id: number, denied: boolean, message: string, cause?: string];

export type BodyMessage =
  | [say: Say.Chunk, id: number, chunk: Uint8Array<ArrayBuffer>]
  | [say: Say.End, id: number]
  | [say: Say.Credit, id: number];

export type ToGateway = RequestMessage | BodyMessage | [say: Say.Cancel, id: number];
export type FromGateway = ResponseMessage | BodyMessage | FailureMessage;

export function headerLines(headers: Headers): HeaderLines {
  let lines = "";
  headers.forEach((value, name) => lines += `${name}\n${value}\n`);
  return lines;
}

export function appendHeaderLines(headers: Headers, lines: HeaderLines): Headers {
  for (let name = 0; name < lines.length;) {
    const value = stringIndexOf(lines, "\n", name) + 1;
    const end = stringIndexOf(lines, "\n", value);
    if (end < 0) throw new TypeError("malformed header lines");
    headers.append(stringSlice(lines, name, value - 1), stringSlice(lines, value, end));
    name = end + 1;
  }
  return headers;
}
