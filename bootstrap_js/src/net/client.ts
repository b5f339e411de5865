// The scripts' end of a fetch. It holds no permission: it describes requests to the gateway, which decides.

import { Error, Promise, promiseThen, stringSlice, TypeError } from "../primordials.ts";
import { bodySourceReader, holderOf } from "./internals.ts";
import {
  type Body,
  type FailureMessage,
  type FromGateway,
  headerLines,
  type ResponseMessage,
  Say,
  type ToGateway,
} from "./messages.ts";
import { Receiver, Sender } from "./pipe.ts";
import { responseFactory } from "./response.ts";

interface Exchange {
  id: number;
  url: string;
  resolve(response: Response): void;
  reject(reason: unknown): void;
  /** Present only if the script can abort. */
  signal: AbortSignal | undefined;
  onAbort: (() => void) | undefined;
  upload: Sender | undefined;
  download: Receiver | undefined;
}

const { NotCapable } = Deno.errors;
const ignore = (): void => {};

export class Client {
  readonly #Request = Request;
  readonly #ReadableStream = ReadableStream;
  readonly #createResponse = responseFactory();
  readonly #bodySource = bodySourceReader();
  readonly #fetchLocally = fetch.bind(globalThis);
  readonly #post: (message: ToGateway, transfer?: ArrayBuffer[]) => void;
  readonly #hold: (hold: boolean) => void;
  readonly #open: Record<number, Exchange> = { __proto__: null } as never;
  #openCount = 0;
  #lastId = 0;

  constructor(gateway: Worker) {
    this.#post = gateway.postMessage.bind(gateway) as never;
    this.#hold = holderOf(gateway);
    this.#hold(false);
    gateway.onmessage = (event) => this.#receive(event.data);
  }

  fetch(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
    return new Promise((resolve, reject) => {
      const request = new this.#Request(input, init);
      const { url } = request;
      // Deno serves data: and blob: URLs itself, and refuses the other schemes.
      if (stringSlice(url, 0, 4) !== "http") return resolve(this.#fetchLocally(request));
      const signal = init?.signal || input instanceof this.#Request ? request.signal : undefined;
      signal?.throwIfAborted();
      const id = ++this.#lastId;
      const exchange = { id, url, resolve, reject, signal, onAbort: undefined, upload: undefined, download: undefined };
      this.#begin(exchange);
      const fail = (cause: unknown): void => this.#abort(exchange, new TypeError("fetch failed", { cause }));
      promiseThen(this.#send(exchange, request), ignore, fail);
    });
  }

  /** Cancels every fetch. Their promises stay pending, or a retry loop would outlive its call. */
  cancelAll(): void {
    if (this.#openCount === 0) return;
    for (const id in this.#open) {
      const exchange = this.#open[id];
      exchange.download?.expire(new TypeError("The response's body ended with the call that fetched it"));
      this.#end(exchange, true);
    }
  }

  #begin(exchange: Exchange): void {
    const { signal } = exchange;
    signal?.addEventListener("abort", exchange.onAbort = () => this.#abort(exchange, signal.reason));
    this.#open[exchange.id] = exchange;
    if (this.#openCount++ === 0) this.#hold(true);
  }

  #end(exchange: Exchange, cancel: boolean): void {
    if (!(exchange.id in this.#open)) return;
    delete this.#open[exchange.id];
    if (--this.#openCount === 0) this.#hold(false);
    exchange.signal?.removeEventListener("abort", exchange.onAbort!);
    exchange.upload?.stop();
    if (cancel || exchange.upload) this.#post([Say.Cancel, exchange.id]);
  }

  #abort(exchange: Exchange, reason: unknown): void {
    if (!(exchange.id in this.#open)) return;
    this.#end(exchange, true);
    exchange.reject(reason);
    exchange.download?.fail(reason);
    if (exchange.upload) promiseThen(exchange.upload.reader.cancel(reason), ignore, ignore);
  }

  async #send(exchange: Exchange, request: Request): Promise<void> {
    const { id, url } = exchange;
    const source = this.#bodySource(request);
    let body: Body = null;
    if (source === null) body = true;
    else if (source !== undefined) body = await request.bytes();
    if (!(id in this.#open)) return;
    this.#post([Say.Request, id, url, request.method, headerLines(request.headers), request.redirect, body]);
    if (body !== true) return;
    exchange.upload = new Sender(id, this.#post, request.body!.getReader());
    await exchange.upload.run();
  }

  #receive(message: FromGateway): void {
    const exchange = this.#open[message[1]];
    if (exchange === undefined) return;
    switch (message[0]) {
      case Say.Response:
        return exchange.resolve(this.#createResponse(this.#bodyOf(exchange, message), exchange.url, message));
      case Say.Chunk:
        return exchange.download!.push(message[2]);
      case Say.End:
        return exchange.download!.push(null);
      case Say.Credit:
        return exchange.upload!.credit();
      case Say.Failure:
        return this.#abort(exchange, errorOf(message));
    }
  }

  #bodyOf(exchange: Exchange, head: ResponseMessage): BodyInit | null {
    const body = head[6];
    // An abort must fail even a body that has all arrived, and only a stream can be failed.
    if (body === null || (body !== true && exchange.signal === undefined)) {
      if (exchange.upload === undefined) this.#end(exchange, false);
      return body;
    }
    const download = exchange.download = new Receiver(exchange.id, this.#post, (cancel) => this.#end(exchange, cancel));
    if (body !== true) {
      download.push(body as Uint8Array<ArrayBuffer>);
      download.push(null);
    }
    return new this.#ReadableStream(download);
  }
}

function errorOf({ 2: denied, 3: message, 4: cause }: FailureMessage): Error {
  if (denied) return new NotCapable(message);
  return new TypeError(message, cause === undefined ? undefined : { cause: new Error(cause) });
}
