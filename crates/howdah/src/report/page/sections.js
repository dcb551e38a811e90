// What the totals and the lists of failures and findings hold.

const MOST_ITEMS = 8;

function drawTotals(list, view) {
  const rate = (size) => `${bytes((size * 1000) / Math.max(1, view.elapsed_ms))}/s`;
  const attempts = [
    view.running && `${count(view.running)} running`,
    view.unfinished && `${count(view.unfinished)} unfinished`,
    view.failed && counted(view.failed, "failed attempt"),
  ];
  const tiles = [
    ["Time", duration(view.elapsed_ms), `${counted(view.jobs.length, "job")}, ${counted(view.stages.length, "stage")}`],
    [
      "Tasks",
      `${count(sum(view.stages, (stage) => stage.done))} / ${count(sum(view.stages, (stage) => stage.partitions))}`,
      attempts.filter(Boolean).join(", ") || `on ${counted(view.executors.length, "executor")}`,
    ],
    ["Input", bytes(view.input_bytes), view.input_bytes > 0 && rate(view.input_bytes)],
    ["Read locally", percent(view.localBytes, view.input_bytes) || "–", view.input_bytes > 0 && bytes(view.localBytes)],
    ["Shuffled", bytes(view.shuffle_write_bytes), `${bytes(view.shuffle_read_bytes)} read back`],
    ["Spilled", bytes(view.spill_bytes)],
    ["Cached", bytes(view.cache_write_bytes), view.cache_write_bytes > 0 && `${bytes(view.cache_read_bytes)} read back`],
    ["Output", bytes(view.output_bytes), view.unfinished_bytes > 0 && `${bytes(view.unfinished_bytes)} in unfinished saves`],
  ];
  const tile = ([title, figure, note]) =>
    element(
      "div",
      {},
      element("dt", {}, title),
      element("dd", { className: "figure" }, figure),
      element("dd", { className: "faint" }, note),
    );
  update(list, ...tiles.map(tile));
}

// Each item is a list of nodes and strings.
function drawList(section, items, whereMoreAre) {
  const more = items.length > MOST_ITEMS ? [[span("faint", `${count(items.length - MOST_ITEMS)} more ${whereMoreAre}`)]] : [];
  section.hidden = !items.length;
  const shown = [...items.slice(0, MOST_ITEMS), ...more];
  update(section.querySelector("ul"), ...shown.map((item) => element("li", {}, ...item)));
}

// `goTo` has `stage(id)` and `task(stage, key)`.
const stageLink = (key, id, goTo) => link(key, `Stage ${id}`, () => goTo.stage(id));
const taskLink = (key, task, goTo) =>
  link(key, `Stage ${task.stage}, partition ${task.partition}`, () => goTo.task(task.stage, task.key));

const jobTitle = (job) => (job.description ? `${job.description} (${job.name})` : job.name);

// What the status alone does not say, and no job's failure does.
function ending(view) {
  const title = (text) => element("b", { className: view.status }, text);
  if (view.status === "unfinished") {
    const running = view.jobs.filter((job) => job.status === "unfinished").slice(0, MOST_ITEMS);
    return [
      title("The program had not ended"),
      ` when this was written, after ${duration(view.elapsed_ms)}. It was killed, or it still runs.`,
      ...running.map((job) => element("div", {}, `Job ${job.id} was running: ${jobTitle(job)}`)),
    ];
  }
  if (view.status === "interrupted") return [title("The program was interrupted"), ", as by Ctrl-C."];
  if (view.status !== "failed" || !view.error || view.jobs.some((job) => job.error === view.error)) return null;
  return [title("The program failed"), message("program", view.error)];
}

function failures(view, goTo) {
  const jobs = view.jobs.filter((job) => job.error).reverse();
  const ofJob = (job) => [element("b", { className: "failed" }, `Job ${job.id} failed`), `: ${jobTitle(job)}`, message(job.id, job.error)];
  const ofAttempts = (alike) => {
    const [first] = alike;
    const hosts = [...new Set(alike.map((task) => task.host))];
    const where = hosts.length > 3 ? counted(hosts.length, "host") : hosts.join(", ");
    const isShown = jobs.slice(0, MOST_ITEMS).some((job) => job.error.includes(first.error));
    return [
      taskLink(first.key, first, goTo),
      alike.some((task) => task.partition !== first.partition) && " and others",
      `: ${counted(alike.length, "attempt")} ${first.status} on ${where}${isShown ? ", with the message above" : ""}. `,
      span("faint", first.input),
      !isShown && message(first.key, first.error),
    ];
  };
  const alike = groups(view.tasks.filter(hasFailed), (task) => `${task.stage} ${task.error}`);
  return [ending(view), ...jobs.map(ofJob), ...[...alike.values()].slice(0, 1000).map(ofAttempts)].filter(Boolean);
}

function stageFindings(stage) {
  const found = [];
  const skewed = largest(stage.tasks.filter((task) => task.isSkewed), (task) => task.read);
  if (skewed) {
    const advice = skewed.input ? `Its input is ${skewed.input}.` : "A few keys may hold most of the records.";
    found.push(["Skew", ` read ${bytes(skewed.read)}, and the median task ${bytes(stage.medianRead)}. ${advice}`, skewed]);
  }
  const stragglers = stage.tasks.filter((task) => task.straggles && !task.isSkewed);
  const slowest = largest(stragglers, (task) => task.time);
  if (slowest) {
    const took = `${slowest.end_ms === null ? "has run for" : "took"} ${duration(slowest.time)} on ${slowest.host}`;
    const title = stragglers.length > 1 ? counted(stragglers.length, "straggler") : "Straggler";
    found.push([title, ` ${took}, and the median task ${duration(stage.medianTime)}.`, slowest]);
  }
  if (stage.spill_bytes) {
    found.push(["Spill", `: ${bytes(stage.spill_bytes)} went to disk. Use more partitions, or raise howdah.executor.memory.`]);
  }
  const remote = sum(stage.succeeded, (task) => (task.place === "rack" || task.place === "remote" ? task.input_bytes : 0));
  if (remote > stage.input_bytes / 2) {
    found.push(["Remote reads", `: ${percent(remote, stage.input_bytes)} of the input crossed the network. "howdah doctor" shows which executors are on DataNodes.`]);
  }
  return found;
}

// Those of the stages that cost the most come first.
function findings(stages, warnings, goTo) {
  const ofStage = (stage) =>
    stageFindings(stage).map(([title, text, task]) => {
      const key = `${stage.id} ${/straggler/i.test(title) ? "Straggler" : title}`;
      return [element("b", {}, title), ...(task ? [": ", taskLink(key, task, goTo)] : [" in ", stageLink(key, stage.id, goTo)]), text];
    });
  return [
    ...warnings.map((warning) => [element("b", {}, "Warning"), `: ${warning}`]),
    ...[...stages].sort((a, b) => b.taskTime - a.taskTime).flatMap(ofStage),
  ];
}
