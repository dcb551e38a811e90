// Asks the driver for the report again and again, until it has the final one.

// A large report is asked for less often, so that watching does not slow the driver.
const POLL = { leastMs: 1000, mostMs: 30_000, bytesPerMs: 2000 };
// The first pause is short, so that a driver which is ending is still there.
const RETRY = { leastMs: 250, mostMs: 10_000 };
// A tunnel that has died may never answer.
const ANSWER_PATIENCE_MS = 20_000;

// The report and its size, or null if there is no answer.
async function ask(wait) {
  const giveUp = new AbortController();
  let timer = setTimeout(() => giveUp.abort(), wait + ANSWER_PATIENCE_MS);
  try {
    const response = await fetch(`report.json?wait=${wait}`, { signal: giveUp.signal });
    clearTimeout(timer);
    // A large report takes its time on a slow line.
    timer = setTimeout(() => giveUp.abort(), 10 * ANSWER_PATIENCE_MS);
    const text = await response.text();
    return response.ok ? { report: JSON.parse(text), size: text.length } : null;
  } catch {
    return null;
  } finally {
    clearTimeout(timer);
  }
}

async function follow(onReport, onSilence) {
  let [asked, pause] = [ask(0), RETRY.leastMs];
  for (;;) {
    const answer = await asked;
    if (answer?.report.finished) return onReport(answer.report);
    if (answer) {
      // Asked before drawing, so that the driver has a request to answer if it ends meanwhile.
      asked = ask(Math.round(Math.min(POLL.mostMs, Math.max(POLL.leastMs, answer.size / POLL.bytesPerMs))));
      pause = RETRY.leastMs;
      onReport(answer.report);
    } else {
      onSilence();
      await new Promise((resume) => setTimeout(resume, pause));
      [asked, pause] = [ask(0), Math.min(RETRY.mostMs, 2 * pause)];
    }
  }
}

