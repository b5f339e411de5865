// Runs under Node: reads one job a line, measures the peer that it names, and answers in one line.
import process from "node:process";
import { createInterface } from "node:readline";
import { httpWorker, httpWorkerTenants, stopHttpWorkers } from "./http_worker.js";
import { piscina, piscinaMix, piscinaStream } from "./piscina.js";

const peers = {
  httpWorker,
  httpWorkerTenants,
  piscina,
  piscinaMix,
  piscinaStream,
};

process.on("exit", stopHttpWorkers).on("SIGINT", () => process.exit()).on("SIGTERM", () => process.exit());

for await (const line of createInterface({ input: process.stdin })) {
  const job = JSON.parse(line);
  const answer = await peers[job.peer](job).then(
    (value) => ({ value }),
    (error) => ({ error: error.message }),
  );
  console.log(JSON.stringify(answer));
}
process.exit();
