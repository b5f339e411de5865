// Uses of fetch whose outcome must be the same in a worker as in plain Deno.
const bytes = (text) => new TextEncoder().encode(text);
const json = async (request, init) => (await fetch(request, init)).json();
const streamOf = (...texts) => ReadableStream.from(texts.map(bytes));
const never = () => new ReadableStream({ start: (controller) => controller.enqueue(bytes("a")) });
const secrets = { authorization: "a", cookie: "c", "x-kept": "k", "content-type": "a/b" };

async function summary(response) {
  const { status, statusText, ok, url, redirected, type } = response;
  const headers = [...response.headers].filter(([name]) => name !== "date");
  const before = [response.bodyUsed, response.body === null, response instanceof Response];
  return { status, statusText, ok, url, redirected, type, headers, before, text: await response.text(), used: response.bodyUsed };
}

async function digest(buffer) {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", buffer)).toHex();
}

const cases = {
  get: async (at) => summary(await fetch(at + "/echo?a=1#part")),
  urlObject: (at) => json(new URL("/echo", at)),
  methods: (at) => Promise.all(["PUT", "DELETE", "patch", "PATCH", "OPTIONS", "POST"].map((method) => json(at + "/echo", { method }))),
  head: async (at) => summary(await fetch(at + "/bytes?n=10", { method: "HEAD" })),
  statuses: (at) => Promise.all([204, 304, 404, 500, 999].map(async (code) => summary(await fetch(`${at}/status?code=${code}`)))),
  headers: (at) => json(at + "/echo", { headers: [["A", "1"], ["host", "other"], ["b", "é"], ["c", ""], ["user-agent", "u"]] }),
  credentials: (at) => json(at.replace("//", "//user:secret@") + "/echo"),
  cookies: async (at) => (await fetch(at + "/cookies")).headers.getSetCookie(),
  immutableHeaders: async (at) => (await fetch(at + "/echo")).headers.set("a", "b"),
  bodies: (at) =>
    Promise.all(
      ["né", "", bytes("abc").subarray(1), bytes("abc").buffer, new Blob(["blob"], { type: "a/b" }), new URLSearchParams({ a: "b c" }), streamOf("a", "", "b")]
        .map((body) => json(at + "/echo", { method: "POST", body })),
    ),
  requestObject: (at) => json(new Request(at + "/echo", { method: "PUT", body: "text", headers: { a: "b" } })),
  requestWithStream: (at) => json(new Request(at + "/echo", { method: "PUT", body: streamOf("a") })),
  async usedRequest(at) {
    const request = new Request(at + "/echo", { method: "PUT", body: "text" });
    await json(request);
    return json(request);
  },
  async form(at) {
    const body = new FormData();
    body.set("file", new File(["content"], "a.txt"));
    return (await (await fetch(at + "/mirror", { method: "POST", body })).formData()).get("file").text();
  },
  blobType: async (at) => (await (await fetch(at + "/echo")).blob()).type,
  async clone(at) {
    const response = await fetch(at + "/redirect?code=302&to=/echo");
    return [await summary(response.clone()), await summary(response)];
  },
  rewrapped: async (at) => {
    const response = await fetch(at + "/status?code=404");
    return summary(new Response(response.body, response));
  },
  sizes: (at) =>
    Promise.all([0, 1, 65535, 65536, 65537, 5e6].map(async (n) => digest(await (await fetch(`${at}/bytes?n=${n}`)).arrayBuffer()))),
  async responseAsUpload(at) {
    const { body } = await fetch(at + "/bytes?n=5000000");
    return digest(await (await fetch(at + "/mirror", { method: "POST", body })).arrayBuffer());
  },
  async ownBuffer(at) {
    const reader = (await fetch(at + "/bytes?n=100000")).body.getReader({ mode: "byob" });
    let total = 0;
    for (let part; !(part = await reader.read(new Uint8Array(999))).done;) total += part.value.length;
    return total;
  },
  async bothWaysAtOnce(at) {
    const { readable, writable } = new TransformStream();
    const writer = writable.getWriter();
    const reader = (await fetch(at + "/duplex", { method: "POST", body: readable })).body.getReader();
    const heard = [];
    for (let i = 0; i < 40; i++) {
      await writer.write(bytes(`${i}`));
      heard.push(new TextDecoder().decode((await reader.read()).value));
    }
    await writer.close();
    return [heard, (await reader.read()).done];
  },
  async partOfABody(at) {
    const reader = (await fetch(at + "/stall?length=100000&first=abc")).body.getReader();
    const { value } = await reader.read();
    await reader.cancel();
    return [...value];
  },
  async headBeforeAShortBody(at) {
    const response = await fetch(at + "/stall?length=10");
    await response.body.cancel();
    return response.status;
  },
  cutShort: async (at) => (await fetch(at + "/cut")).text().catch((error) => error.name),
  gzip: async (at) => summary(await fetch(at + "/gzip")),
  redirects: (at, other) =>
    Promise.all([301, 302, 303, 307, 308].flatMap((code) =>
      [at, other].map(async (to) =>
        summary(await fetch(`${at}/redirect?code=${code}&to=${to}/echo#part`, { method: "POST", body: "b", headers: secrets }))
      )
    )),
  manualRedirect: async (at) => summary(await fetch(at + "/redirect?code=302&to=/echo", { redirect: "manual" })),
  refusedRedirect: (at) => fetch(at + "/redirect?code=302&to=/echo", { redirect: "error" }),
  redirectWithoutLocation: async (at) => (await fetch(at + "/status?code=302")).status,
  redirectedStream: (at) => fetch(at + "/redirect?code=307&to=/echo", { method: "POST", body: streamOf("a") }),
  twentyRedirects: async (at) => (await fetch(at + "/chain?left=20")).url,
  tooManyRedirects: (at) => fetch(at + "/chain?left=21"),
  alreadyAborted: (at) => fetch(at + "/echo", { signal: AbortSignal.abort() }),
  timedOut: (at) => fetch(at + "/hang", { signal: AbortSignal.timeout(10) }),
  timedOutUpload: (at) => fetch(new Request(at + "/echo", { method: "POST", body: never(), signal: AbortSignal.timeout(10) })),
  abortedBodies: (at) =>
    Promise.all(["/stall?first=a", "/echo"].map(async (path) => {
      const controller = new AbortController();
      const response = await fetch(at + path, { signal: controller.signal });
      controller.abort("enough");
      return response.text().catch((reason) => reason);
    })),
  withSignal: (at) => json(at + "/echo", { signal: new AbortController().signal }),
  brokenUpload: (at) => fetch(at + "/echo", { method: "POST", body: new ReadableStream({ pull: (c) => c.error(new Error("broken")) }) }),
  hungUp: (at) => fetch(at + "/drop").catch((error) => [error.name, error.message, error.cause instanceof Error]),
  badURL: () => fetch("no url"),
  bodyOnGet: (at) => fetch(at, { body: "a" }),
  dataURL: async () => summary(await fetch("data:text/plain,a")),
  many: async (at) => (await Promise.all(Array.from({ length: 100 }, (_, i) => json(`${at}/echo?${i}`)))).map((echo) => echo.URL),
};

export async function run(at, other) {
  const outcomes = {};
  for (const [name, use] of Object.entries(cases)) {
    outcomes[name] = await use(at, other).catch((error) => ({ thrown: [error.name, error.message, error.cause?.message] }));
  }
  return JSON.stringify(outcomes);
}
