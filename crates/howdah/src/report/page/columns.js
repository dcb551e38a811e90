// What the tables hold.

const textColumn = (title, value, show) => ({ title, value, show, kind: "text" });
const wordsColumn = (title, value) => ({ title, value: (row) => value(row) ?? "", kind: "long", optional: true });
const timeColumn = (title, value) => ({ title, value, show: (row) => duration(value(row)) });
const statusColumn = textColumn("Status", (row) => row.status, (row) => span(row.status, row.status));
const errorColumn = { ...wordsColumn("Error", (row) => row.error), show: (row) => row.error && message(row.key ?? row.id, row.error) };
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

function preferredHosts({ preferred_hosts: hosts }) {
  // Names break only between each other, and an erasure-coded block has many.
  const names = hosts.flatMap((host, index) => [span("", host, index < hosts.length - 1 && ","), " "]);
  return element("div", { className: "hosts" }, ...names);
}

function stageColumns(choose) {
  const slowest = (stage) => largest(stage.tasks, (task) => task.time);
  return [
    textColumn("Stage", (stage) => stage.id, (stage) => link(stage.id, `${stage.id}: ${stage.name}`, () => choose(stage.id))),
    wordsColumn("RDDs", (stage) => stage.rdd_names?.join(", ")),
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
  { ...textColumn("Preferred hosts", (task) => task.preferred_hosts.join(", "), preferredHosts), optional: true },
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
  wordsColumn("Group", (job) => job.group),
  wordsColumn("Description", (job) => job.description),
  statusColumn,
  timeColumn("Start", (job) => job.start_ms),
  timeColumn("Time", (job) => job.time),
  errorColumn,
];

const COUNTER_COLUMNS = [
  wordsColumn("Group", (counter) => counter.group),
  wordsColumn("Counter", (counter) => counter.name),
  { title: "Total", value: (counter) => counter.total, show: (counter) => count(counter.total) },
];

function counters(view) {
  const ofGroup = ([group, totals]) => Object.entries(totals).map(([name, total]) => ({ group, name, total }));
  return Object.entries(view.counters ?? {}).flatMap(ofGroup);
}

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
