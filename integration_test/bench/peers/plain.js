// Runs under Deno: calls the job's function in a loop, with nothing around it, and answers as node.js does.
import { argumentsOf, checkError, checkValue } from "./check.js";
import { rate } from "./timing.js";

const answer = console.log;
console.log = () => {};

const job = await new Response(Deno.stdin.readable).json();
(0, eval)(job.source);
const func = globalThis[job.func];
const args = argumentsOf(job);
const callsPerStep = 50;

// Only a step's last result is checked, so that a floor is not raised by the checks.
const value = await rate(job, async () => {
  let result;
  for (let i = 0; i < callsPerStep; i++) {
    try {
      result = func(...args);
      if (result instanceof Promise) result = await result;
    } catch (error) {
      checkError(job, error);
    }
  }
  if (!job.throws) checkValue(job, result);
  return callsPerStep;
});
answer(JSON.stringify({ value }));
Deno.exit(); // even if the function has left a Worker running
