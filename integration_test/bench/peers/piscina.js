// Measures piscina.
import { setTimeout as sleep } from "node:timers/promises";
import { Piscina } from "piscina";
import { argumentsOf, checkError, checkText, checkValue } from "./check.js";
import { rate } from "./timing.js";

const pools = new Map();

function poolFor({ source, workers, tasksPerWorker }) {
  const key = JSON.stringify([source, workers, tasksPerWorker]);
  if (!pools.has(key)) {
    const filename = new URL("piscina_worker.js", import.meta.url).href;
    const size = {
      minThreads: workers,
      maxThreads: workers,
      concurrentTasksPerWorker: tasksPerWorker,
    };
    pools.set(
      key,
      new Piscina({
        filename,
        workerData: source,
        recordTiming: false,
        ...size,
      }),
    );
  }
  return pools.get(key);
}

// started gives the job's pool once its threads have had a task each.
async function started(job) {
  const pool = poolFor(job);
  const task = { func: "Number", args: [] };
  await Promise.all(
    Array.from(
      { length: job.workers },
      () => pool.run(task, { name: "values" }),
    ),
  );
  return pool;
}

export async function piscina(job) {
  const pool = await started(job);
  const [name, args, check] = job.json
    ? ["json", JSON.stringify(job.args), checkText]
    : ["values", argumentsOf(job), checkValue];
  return rate(job, () =>
    pool.run({ func: job.func, args }, { name }).then(
      (result) => (check(job, result), 1),
      (error) => (checkError(job, error), 1),
    ));
}

export async function piscinaStream(job) {
  const pool = await started(job);
  return rate(job, async () => {
    const { port1, port2: port } = new MessageChannel();
    const task = {
      func: job.func,
      args: argumentsOf(job),
      items: job.items,
      port,
    };
    let received = 0;
    const all = new Promise((resolve, reject) => {
      port1.on("message", (item) => {
        try {
          if (job.throws) checkError(job, { message: item });
          else checkValue(job, item);
          if (++received === job.items) resolve();
        } catch (error) {
          reject(error);
        }
      });
    });
    await Promise.all([
      pool.run(task, { name: "stream", transferList: [port] }),
      all,
    ]);
    port1.close();
    return received;
  });
}

// piscinaMix gives the p99, in seconds, of the job's calls while half of the callers make slow ones.
export async function piscinaMix(job) {
  const pool = await started(job);
  let latencies = [];
  const step = async (caller) => {
    if (caller % 2) return (await pool.run(job.slow, { name: "values" }), 1);
    await sleep(1);
    const start = performance.now();
    checkValue(
      job,
      await pool.run({ func: job.func, args: job.args }, { name: "values" }),
    );
    return (latencies.push(performance.now() - start), 1);
  };
  await rate({ ...job, duration: 0 }, step);
  latencies = [];
  await rate({ ...job, warmUp: 0 }, step);
  return latencies.sort((a, b) => a - b)[Math.floor(latencies.length * 0.99)] /
    1000;
}
