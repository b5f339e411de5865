// The Response that fetch gives. Its constructor cannot set a URL, a type or immutable headers, so a subclass does.

import { stringIndexOf, stringSlice } from "../primordials.ts";
import { appendHeaderLines, type ResponseMessage } from "./messages.ts";

export type CreateResponse = (body: BodyInit | null, url: string, head: ResponseMessage) => Response;

/** The classes are defined on demand, as Deno takes milliseconds to load their bases. */
export function responseFactory(): CreateResponse {
  const { Headers: BaseHeaders, Response: BaseResponse, TypeError } = globalThis;

  const FetchedHeaders = class Headers extends BaseHeaders {
    override append(): never {
      throw new TypeError("Cannot change headers: headers are immutable");
    }
    override set(): never {
      this.append();
    }
    override delete(): never {
      this.append();
    }
  };

  const Fetched = class Response extends BaseResponse {
    readonly #url: string;
    readonly #head: ResponseMessage;
    #headers: Headers | undefined;

    constructor(body: BodyInit | null, url: string, head: ResponseMessage) {
      super(body);
      this.#url = url;
      this.#head = head;
    }
    override get type(): ResponseType {
      return "basic";
    }
    override get url(): string {
      return this.#head[2] ?? stringSlice(this.#url, 0, stringIndexOf(this.#url + "#", "#"));
    }
    override get redirected(): boolean {
      return this.#head[2] !== null;
    }
    override get status(): number {
      return this.#head[3];
    }
    override get ok(): boolean {
      return this.status >= 200 && this.status < 300;
    }
    override get statusText(): string {
      return this.#head[4];
    }
    /** Parsed on first use, which also gives the base class the content type for blob and formData. */
    override get headers(): Headers {
      return this.#headers ??= new FetchedHeaders(appendHeaderLines(super.headers, this.#head[5]));
    }
    override blob(): Promise<Blob> {
      void this.headers;
      return super.blob();
    }
    override formData(): Promise<FormData> {
      void this.headers;
      return super.formData();
    }
    override clone(): Response {
      return new Response(super.clone().body, this.#url, this.#head);
    }
  };

  return (body, url, head) => new Fetched(body, url, head);
}
