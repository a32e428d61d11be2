export const report = { verbose: false, passed: 0, failures: [], title: '' };

const indent = (prefix, text) => String(text).trimEnd().replace(/^/gm, `         ${prefix}`);

/** Counts and prints a claim, with the evidence if it does not hold. */
export function check(claim, holds, ...evidence) {
  console.log(`${holds ? 'ok    ' : 'FAILED'} ${claim}`);
  if (holds) {
    report.passed++;
    return;
  }
  report.failures.push(`${report.title}: ${claim}`);
  for (const item of evidence) console.log(indent('', typeof item === 'string' ? item : JSON.stringify(item)));
}

export function checkEqual(claim, actual, expected, ...evidence) {
  const [is, wanted] = [actual, expected].map((value) => JSON.stringify(value));
  check(claim, is === wanted, `is:     ${is}`, `wanted: ${wanted}`, ...evidence);
}

export function trace(prefix, text) {
  if (report.verbose) console.log(indent(`${prefix} `, text));
}
