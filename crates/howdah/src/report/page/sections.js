// What the totals, the lists of failures and findings, and the tables hold.

const MOST_ITEMS = 8;

function drawTotals(list, view) {
  const rate = (size) => `${bytes((size * 1000) / Math.max(1, view.elapsed_ms))}/s`;
  const attempts = [view.running && `${count(view.running)} running`, view.failed && counted(view.failed, "failed attempt")];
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
    ["Output", bytes(view.output_bytes)],
  ];
  const tile = ([title, figure, note]) =>
    element(
      "div",
      {},
      element("dt", {}, title),
      element("dd", { className: "figure" }, figure),
      element("dd", { className: "faint" }, note),
    );
  list.replaceChildren(...tiles.map(tile));
}

// Each item is a list of nodes and strings.
function drawList(section, items, whereMoreAre) {
  const more = items.length > MOST_ITEMS ? [[span("faint", `${count(items.length - MOST_ITEMS)} more ${whereMoreAre}`)]] : [];
  section.hidden = !items.length;
  const shown = [...items.slice(0, MOST_ITEMS), ...more];
  update(section.querySelector("ul"), ...shown.map((item) => element("li", {}, ...item)));
}

const stageLink = (id, choose) => link(`Stage ${id}`, () => choose(id));

function failures(view, choose) {
  const jobs = view.jobs.filter((job) => job.error).reverse();
  const ofJob = (job) => [element("b", { className: "failed" }, `Job ${job.id} failed`), `: ${job.name}`, element("pre", {}, job.error)];
  const ofAttempts = (alike) => {
    const [first] = alike;
    const hosts = [...new Set(alike.map((task) => task.host))];
    const where = hosts.length > 3 ? counted(hosts.length, "host") : hosts.join(", ");
    const isShown = jobs.slice(0, MOST_ITEMS).some((job) => job.error.endsWith(first.error));
    return [
      stageLink(first.stage, choose),
      `: ${counted(alike.length, "attempt")} ${first.status} on ${where}${isShown ? ", with the message above" : ""}. `,
      span("faint", `${alike.length > 1 ? "First: partition" : "Partition"} ${first.partition}`, first.input && `, ${first.input}`),
      !isShown && element("pre", {}, first.error),
    ];
  };
  const alike = groups(view.tasks.filter(hasFailed), (task) => `${task.stage} ${task.error}`);
  return [...jobs.map(ofJob), ...[...alike.values()].slice(0, 1000).map(ofAttempts)];
}

function stageFindings(stage) {
  const found = [];
  const skewed = largest(stage.tasks.filter((task) => task.isSkewed), (task) => task.read);
  if (skewed) {
    const advice = skewed.input ? `Its input is ${skewed.input}.` : "A few keys may hold most of the records.";
    found.push(["Skew", `partition ${skewed.partition} read ${bytes(skewed.read)}, and the median task ${bytes(stage.medianRead)}. ${advice}`]);
  }
  const stragglers = stage.tasks.filter((task) => task.straggles && !task.isSkewed);
  const slowest = largest(stragglers, (task) => task.time);
  if (slowest) {
    const took = `${slowest.status === "running" ? "has run for" : "took"} ${duration(slowest.time)} on ${slowest.host}`;
    const title = stragglers.length > 1 ? counted(stragglers.length, "straggler") : "Straggler";
    found.push([title, `partition ${slowest.partition} ${took}, and the median task ${duration(stage.medianTime)}.`]);
  }
  if (stage.spill_bytes) {
    found.push(["Spill", `${bytes(stage.spill_bytes)} went to disk. Use more partitions, or raise howdah.executor.memory.`]);
  }
  const remote = sum(stage.succeeded, (task) => (task.place === "rack" || task.place === "remote" ? task.input_bytes : 0));
  if (remote > stage.input_bytes / 2) {
    found.push(["Remote reads", `${percent(remote, stage.input_bytes)} of the input crossed the network. "howdah doctor" shows which executors are on DataNodes.`]);
  }
  return found;
}

// Those of the stages that cost the most come first.
function findings(stages, warnings, choose) {
  const ofStage = (stage) =>
    stageFindings(stage).map(([title, text]) => [element("b", {}, title), " in ", stageLink(stage.id, choose), `: ${text}`]);
  return [
    ...warnings.map((warning) => [element("b", {}, "Warning"), `: ${warning}`]),
    ...[...stages].sort((a, b) => b.taskTime - a.taskTime).flatMap(ofStage),
  ];
}

const textColumn = (title, value, show) => ({ title, value, show, kind: "text" });
const timeColumn = (title, value) => ({ title, value, show: (row) => duration(value(row)) });
const statusColumn = textColumn("Status", (row) => row.status, (row) => span(row.status, row.status));
const errorColumn = {
  title: "Error",
  kind: "long",
  optional: true,
  value: (row) => row.error ?? "",
  show: (row) => row.error && element("pre", {}, row.error),
};
const localColumn = {
  title: "Local",
  optional: true,
  value: (row) => (row.input_bytes ? 1 + row.localBytes / row.input_bytes : 0),
  show: (row) => percent(row.localBytes, row.input_bytes),
};
const [inputColumn, ...otherSizeColumns] = Object.entries(SIZES).map(([size, title]) => ({
  title,
  optional: true,
  value: (row) => row[size],
  show: (row) => row[size] > 0 && span(row.isSkewed && row[size] === row.read ? "slow" : "", bytes(row[size])),
}));
const taskTime = (task) => span(task.straggles ? "slow" : "", duration(task.time));

function stageColumns(choose) {
  const slowest = (stage) => largest(stage.tasks, (task) => task.time);
  return [
    textColumn("Stage", (stage) => stage.id, (stage) => link(`${stage.id}: ${stage.name}`, () => choose(stage.id))),
    { title: "Job", value: (stage) => stage.job },
    statusColumn,
    { title: "Tasks", value: (stage) => stage.partitions, show: taskCounts },
    timeColumn("Time", (stage) => stage.end - stage.start),
    timeColumn("Median task", (stage) => stage.medianTime),
    { title: "Slowest", value: (stage) => slowest(stage)?.time ?? 0, show: (stage) => slowest(stage) && taskTime(slowest(stage)) },
    inputColumn,
    localColumn,
    ...otherSizeColumns,
  ];
}

const TASK_COLUMNS = [
  { title: "Stage", value: (task) => task.stage },
  { title: "Partition", value: (task) => task.partition },
  { title: "Attempt", value: (task) => task.attempt, optional: true },
  statusColumn,
  textColumn("Executor", (task) => task.executorName),
  textColumn("Locality", (task) => SHADES[task.place]),
  timeColumn("Start", (task) => task.start_ms),
  { title: "Time", value: (task) => task.time, show: taskTime },
  inputColumn,
  ...otherSizeColumns,
  {
    title: "File",
    kind: "long",
    optional: true,
    value: (task) => task.path,
    show: (task) => element("span", { title: task.path }, task.file, span("faint", task.moreFiles)),
  },
  {
    title: "Byte range",
    optional: true,
    value: (task) => task.range?.[1] ?? 0,
    show: (task) => task.range?.map(count).join(" – "),
  },
  errorColumn,
];

const EXECUTOR_COLUMNS = [
  textColumn("Executor", (executor) => executor.name),
  textColumn("Id", (executor) => executor.id),
  { title: "Succeeded", value: (executor) => executor.succeeded.length },
  { title: "Running", value: (executor) => executor.running, optional: true },
  { title: "Failed", value: (executor) => executor.failed, optional: true },
  timeColumn("Task time", (executor) => executor.taskTime),
  inputColumn,
  localColumn,
  ...otherSizeColumns,
];

const JOB_COLUMNS = [
  textColumn("Job", (job) => job.id, (job) => `${job.id}: ${job.name}`),
  statusColumn,
  timeColumn("Start", (job) => job.start_ms),
  timeColumn("Time", (job) => job.time),
  errorColumn,
];

const SPREAD_COLUMNS = [
  textColumn("Measure", (row) => row.title),
  ...Object.entries({ Least: 0, "25%": 0.25, Median: 0.5, "75%": 0.75, "95%": 0.95, Most: 1 }).map(([title, share]) => ({
    title,
    value: (row) => quantile(row.sorted, share),
    show: (row) => row.format(quantile(row.sorted, share)),
  })),
];

function spread(stage) {
  const row = (key, title, format) => ({ title, format, sorted: ascending(stage.succeeded, (task) => task[key]) });
  const sizes = Object.entries(SIZES).filter(([size]) => stage[size]);
  return [row("time", "Time", duration), ...sizes.map(([size, title]) => row(size, title, bytes))];
}

