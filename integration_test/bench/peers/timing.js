// Timing loops, as in measure.go. A step makes some calls, checks them, and returns how many it made.

async function phase(callers, milliseconds, step) {
  const start = performance.now();
  let calls = 0;
  await Promise.all(Array.from({ length: callers }, async (_, caller) => {
    do {
      const made = await step(caller);
      calls += made;
    } while (performance.now() - start < milliseconds);
  }));
  return calls / (performance.now() - start) * 1000;
}

// rate gives the calls a second, after a warm-up.
export async function rate(job, step) {
  await phase(job.callers, job.warmUp, step);
  return phase(job.callers, job.duration, step);
}
