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
const MAX_WHOLE_BYTES = 64 << 10;
const HOLD_HEAD_MILLIS = 5;
const NULL_BODY_STATUSES = new Set([101, 204, 205, 304]);

const scope = globalThis as unknown as Pick<Worker, "postMessage" | "onmessage">;
const post = scope.postMessage.bind(scope) as (message: FromGateway, transfer?: ArrayBuffer[]) => void;
const exchanges = new Map<number, Exchange>();
const heldHeads = new Set<(body: Body) => void>();
let releaseTimer: unknown;
let outbound: Outbound;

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
  const { status, statusText, headers } = response;
  const finalURL = request.redirected ? response.url : null;
  const lines = headerLines(headers);
  const postHead = (body: Body): void => post([Say.Response, id, finalURL, status, statusText, lines, body]);
  if (request.method === "HEAD" || NULL_BODY_STATUSES.has(status)) return postHead(null);

  const length = Number(headers.get("content-length") ?? Infinity);
  if (length <= MAX_WHOLE_BYTES && !headers.has("content-encoding")) return sendWhole(id, response, postHead);
  postHead(true);
  exchange.download = new Sender(id, post, response.body!.getReader());
  await exchange.download.run();
}

/** Sends a short body in one message with its head, unless the head has to go first because the body is slow. */
async function sendWhole(id: number, response: Response, postHead: (body: Body) => void): Promise<void> {
  heldHeads.add(postHead);
  releaseTimer ??= setTimeout(releaseHeads, HOLD_HEAD_MILLIS);
  let bytes: Uint8Array<ArrayBuffer>;
  try {
    bytes = await response.bytes();
  } catch (error) {
    if (heldHeads.delete(postHead)) postHead(true);
    throw error;
  }
  if (heldHeads.delete(postHead)) return postHead(bytes);
  post([Say.Chunk, id, bytes]);
  post([Say.End, id]);
}

function releaseHeads(): void {
  releaseTimer = undefined;
  for (const postHead of heldHeads) postHead(true);
  heldHeads.clear();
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
