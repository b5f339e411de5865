// Checks a peer's results against the one that the job expects.

function same(got, want) {
  if (typeof want !== "object" || want === null) return got === want;
  if (Array.isArray(want)) {
    if (got?.length !== want.length) return false;
    for (let i = 0; i < want.length; i++) {
      if (!same(got[i], want[i])) return false;
    }
    return true;
  }
  let keys = 0;
  for (const key in want) {
    if (!same(got?.[key], want[key])) return false;
    keys++;
  }
  return Object.keys(got).length === keys;
}

export function checkValue(job, got) {
  if (job.throws || !same(got, job.want)) {
    throw new Error(`wrong result: ${JSON.stringify(got)?.slice(0, 200)}`);
  }
}

// checkText parses a result only when it differs from the last good one.
export function checkText(job, text) {
  if (text !== job.accepted) checkValue(job, JSON.parse(text));
  job.accepted = text;
}

export function checkError(job, error) {
  if (!job.throws || !error.message.includes(job.throws)) throw error;
}

export function argumentsOf(job) {
  return job.binary ? [Uint8Array.from(job.args[0])] : job.args;
}
