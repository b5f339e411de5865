// The gateway: a Worker that holds the process's only network permission and fetches for the scripts.
// After the first message, which comes before any script runs, it trusts nothing that it is sent.

import {
  appendHeaderLines,
  type Body,
  type FromGateway,
  headerLines,
  type RequestMessage,
  Say,
  type Settings,
  type ToGateway,
} from "./messages.ts";
import { Outbound, type Outgoing } from "./outbound.ts";
import { Receiver, Sender } from "./pipe.ts";

interface Exchange {
  controller: AbortController;
  upload?: Receiver;
  download?: Sender;
}

const MAX_OPEN_FETCHES = 4096;
/** A body up to this size goes in one message with its head, if it is that prompt. */
const MAX_WHOLE_BYTES = 64 << 10;
const WHOLE_BODY_MILLIS = 2;

const scope = globalThis as unknown as Pick<Worker, "postMessage" | "onmessage">;
const exchanges = new Map<number, Exchange>();
let outbound: Outbound;

function post(message: FromGateway, transfer?: ArrayBuffer[]): void {
  scope.postMessage(message, transfer!);
}

function receive(message: ToGateway): void {
  if (message[0] === Say.Request) return void serve(message);
  const exchange = exchanges.get(message[1]);
  switch (message[0]) {
    case Say.Chunk:
      return exchange?.upload?.push(message[2]);
    case Say.End:
      return exchange?.upload?.push(null);
    case Say.Credit:
      return exchange?.download?.credit();
    case Say.Cancel:
      exchanges.delete(message[1]);
      exchange?.download?.stop();
      exchange?.controller.abort();
      exchange?.upload?.fail(new Error("the fetch was cancelled"));
  }
}

async function serve([, id, url, method, lines, redirect, body]: RequestMessage): Promise<void> {
  const exchange: Exchange = { controller: new AbortController() };
  try {
    if (exchanges.size === MAX_OPEN_FETCHES) {
      throw new TypeError(`Fetch failed: a call may have at most ${MAX_OPEN_FETCHES} fetches open at once`);
    }
    exchanges.set(id, exchange);
    if (body === true) exchange.upload = new Receiver(id, post, () => {});
    const request: Outgoing = {
      url: `${url}`,
      method,
      headers: lines === "" ? undefined : appendHeaderLines(new Headers(), lines),
      body: body === true ? new ReadableStream(exchange.upload!) : body,
      redirect,
      signal: exchange.controller.signal,
    };
    await respond(id, exchange, request, await outbound.fetch(request));
    // A server may answer before the upload ends. The exchange then lasts until it is cancelled.
    if (!exchange.upload) exchanges.delete(id);
  } catch (error) {
    exchanges.delete(id);
    const { name, message, cause } = error as Error;
    post([Say.Failure, id, name === "NotCapable", message, (cause as Error | undefined)?.message]);
  }
}

async function respond(id: number, exchange: Exchange, request: Outgoing, response: Response): Promise<void> {
  const { status, statusText, headers, body } = response;
  const finalURL = request.redirected ? response.url : null;
  const postHead = (body: Body): void => post([Say.Response, id, finalURL, status, statusText, lines, body]);
  const lines = headerLines(headers);
  if (body === null) return postHead(null);

  const length = headers.has("content-encoding") ? 0 : Number(headers.get("content-length"));
  if (length > 0 && length <= MAX_WHOLE_BYTES) {
    if (await sendWhole(id, body, length, postHead)) return;
  } else {
    postHead(true);
  }
  exchange.download = new Sender(id, post, body.getReader());
  await exchange.download.run();
}

/** Sends the head, with the body if one prompt read brings it all. Otherwise the rest must be streamed. */
async function sendWhole(
  id: number,
  body: ReadableStream<Uint8Array>,
  length: number,
  postHead: (body: Body) => void,
): Promise<boolean> {
  const reader = body.getReader({ mode: "byob" });
  let late = false;
  const timer = setTimeout(() => postHead(late = true), WHOLE_BODY_MILLIS);
  let first: Uint8Array<ArrayBuffer> | undefined;
  try {
    first = (await reader.read(new Uint8Array(length))).value;
  } finally {
    clearTimeout(timer);
    if (!late) postHead(first?.length === length ? first : true);
  }
  if (!late && first?.length === length) {
    // Deno frees the body's resources when its end has been read.
    await reader.read(new Uint8Array(1));
    return true;
  }
  if (first?.length) post([Say.Chunk, id, first]);
  reader.releaseLock();
  return false;
}

// A malformed message fails only its sender's fetch.
addEventListener("error", (event) => event.preventDefault());
addEventListener("unhandledrejection", (event) => event.preventDefault());

scope.onmessage = ({ data }: MessageEvent<Settings>) => {
  scope.onmessage = ({ data }) => receive(data);
  try {
    outbound = new Outbound(data);
    // Load these now, so that no call is charged for it.
    clearTimeout(setTimeout(() => {}));
    new Response();
    scope.postMessage(null);
  } catch (error) {
    scope.postMessage(`${error}`);
  }
};
