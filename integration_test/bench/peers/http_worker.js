// Measures @valtown/deno-http-worker.
import { newDenoHTTPWorker } from "@valtown/deno-http-worker";
import { checkError, checkText } from "./check.js";
import { rate } from "./timing.js";

const live = new Set();
const teams = new Map();

async function start(source) {
  const worker = await newDenoHTTPWorker(
    `(0, eval)(${JSON.stringify(source)});
    export default {
      async fetch(request) {
        try {
          const func = request.url.slice(request.url.lastIndexOf("/") + 1);
          return Response.json(await globalThis[func](...await request.json()));
        } catch (error) {
          return new Response(error.message, { status: 500 });
        }
      },
    };`,
    { next: { cacheBootstrap: true, fastReady: true, skipWarm: true } },
  );
  worker.stdout.resume();
  live.add(worker);
  return worker;
}

function stop(worker) {
  live.delete(worker);
  worker.terminate();
}

export function stopHttpWorkers() {
  live.forEach(stop);
}

async function call(worker, job, body) {
  const { status, text } = await new Promise((resolve, reject) => {
    worker.request(
      `http://worker/${job.func}`,
      { method: "POST" },
      (response) => {
        let text = "";
        response.setEncoding("utf8").on("error", reject).on(
          "data",
          (chunk) => text += chunk,
        )
          .on("end", () => resolve({ status: response.statusCode, text }));
      },
    ).on("error", reject).end(body);
  });
  if (status === 200) checkText(job, text);
  else checkError(job, new Error(text));
  return 1;
}

export async function httpWorker(job) {
  if (!teams.has(job.source)) {
    // Both ends run much JavaScript, which is slow to warm up.
    job.warmUp += 1500;
    teams.set(
      job.source,
      await Promise.all(
        Array.from({ length: job.workers }, () => start(job.source)),
      ),
    );
  }
  const workers = teams.get(job.source);
  const body = JSON.stringify(job.args);
  return rate(
    job,
    (caller) => call(workers[caller % workers.length], job, body),
  );
}

// httpWorkerTenants gives each tenant its own process, and keeps the job's number of them: the least recently
// used idle one gives way.
export async function httpWorkerTenants(job) {
  const body = JSON.stringify(job.args);
  const slots = new Map();
  const waiting = [];
  async function slotFor(tenant) {
    while (!slots.has(tenant) && slots.size >= job.workers) {
      const idle = [...slots].find(([, slot]) => slot.calls === 0);
      if (idle) (slots.delete(idle[0]), idle[1].worker.then(stop));
      else await new Promise((resolve) => waiting.push(resolve));
    }
    const slot = slots.get(tenant) ?? { worker: start(job.source), calls: 0 };
    slots.delete(tenant);
    slots.set(tenant, slot);
    slot.calls++;
    return slot;
  }
  let turn = 0;
  try {
    return await rate(job, async () => {
      const slot = await slotFor(job.tenants[turn++ % job.tenants.length]);
      await call(await slot.worker, job, body);
      if (--slot.calls === 0) waiting.splice(0).forEach((wake) => wake());
      return 1;
    });
  } finally {
    slots.forEach((slot) => slot.worker.then(stop));
  }
}
