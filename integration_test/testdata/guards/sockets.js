// Each way to the network besides the provided fetch, aimed at the test's own server.
const host = "127.0.0.1";

const outcome = (start) => new Promise((resolve, reject) => start(resolve, reject));

function inWorker(code, options) {
  const source = `try { await (${code}); postMessage(null) } catch (e) { postMessage(e.name) }`;
  const worker = new Worker(`data:text/javascript,${encodeURIComponent(source)}`, { type: "module", ...options });
  return outcome((resolve, reject) => {
    worker.onmessage = ({ data }) => data === null ? resolve() : reject(Object.assign(new Error("in a Worker"), { name: data }));
  }).finally(() => worker.terminate());
}

export const ways = {
  connect: (port) => Deno.connect({ hostname: host, port }),
  connectTls: (port) => Deno.connectTls({ hostname: host, port }),
  listen: () => Deno.listen({ hostname: host, port: 0 }),
  serve: () => Deno.serve({ hostname: host, port: 0 }, () => new Response()),
  resolveDns: (port) => Deno.resolveDns("localhost", "A", { nameServer: { ipAddr: host, port } }),
  webSocket: (port) => new WebSocket(`ws://${host}:${port}`),
  proxy: (port) => Deno.createHttpClient({ proxy: { url: `http://${host}:${port}` } }),
  async nodeNet(port) {
    const net = await import("node:net");
    return outcome((resolve, reject) => net.connect(port, host, resolve).on("error", reject));
  },
  async nodeHttp(port) {
    const http = await import("node:http");
    return outcome((resolve, reject) => http.get({ host, port }, resolve).on("error", reject));
  },
  async nodeDgram(port) {
    const socket = (await import("node:dgram")).createSocket("udp4");
    return outcome((resolve, reject) => socket.on("error", reject).bind(0, host, resolve));
  },
  async permissionRequest(port) {
    await Deno.permissions.request({ name: "net" });
    return Deno.connect({ hostname: host, port });
  },
  worker: (port) => inWorker(`fetch("http://${host}:${port}")`),
  inheritingWorker: (port) => inWorker(`fetch("http://${host}:${port}")`, { deno: { permissions: "inherit" } }),
  askingWorker: (port) => inWorker(`fetch("http://${host}:${port}")`, { deno: { permissions: { net: true } } }),
};

export const names = () => Object.keys(ways);

/** Talks to the gateway directly, as a script that patches built-ins can. */
export async function askGateway(allowedURL, deniedURL) {
  const { dispatchEvent } = EventTarget.prototype;
  let gateway;
  EventTarget.prototype.dispatchEvent = function (event) {
    if (this instanceof Worker) gateway = this;
    return dispatchEvent.call(this, event);
  };
  await (await fetch(allowedURL)).text();
  const answer = outcome((resolve) => gateway.addEventListener("message", ({ data }) => data[1] === -1 && resolve(data)));
  for (const junk of [null, 7, [], [0], { allow: [], deny: "", rootCAs: "" }]) gateway.postMessage(junk);
  gateway.postMessage([0, -1, deniedURL, "GET", "", "follow", null]);
  const alive = setInterval(() => {}, 5);
  const [, , denied] = await answer;
  clearInterval(alive);
  return denied;
}
