// Workloads for what only a worker pool has: fetch, streams, calls back into Go, and waiting.

async function download(url) {
  return (await (await fetch(url)).text()).length;
}

// The least that a gateway can cost: another thread fetches, and only the URL and the text cross.
var gateway, onText;
function downloadThroughWorker(url) {
  if (!gateway) {
    gateway = new Worker("data:text/javascript,onmessage=async e=>postMessage(await(await fetch(e.data)).text())", { type: "module" });
    gateway.onmessage = (event) => onText(event.data.length);
  }
  gateway.postMessage(url);
  return new Promise((resolve) => onText = resolve);
}

function* countTo(n) {
  for (var i = 1; i <= n; i++) yield i;
}

function callHost(n) {
  var sum = 0;
  for (var i = 0; i < n; i++) sum = hostAdd(sum, 1);
  return sum;
}

function useCache(n) {
  var cache = this.context.cache;
  var sum = 0;
  for (var i = 0; i < n; i += 2) {
    cache.set("two", 2);
    sum += cache.get("two");
  }
  return sum;
}

function echo(value) {
  return value;
}

function spin(milliseconds) {
  var end = Date.now() + milliseconds;
  while (Date.now() < end);
  return milliseconds;
}

function wait(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds, milliseconds));
}
