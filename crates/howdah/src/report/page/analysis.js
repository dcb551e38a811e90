// Works out from a report what the page shows: totals, quantiles, stragglers and lanes.

const SIZES = {
  input_bytes: "Input",
  shuffle_read_bytes: "Shuffle read",
  shuffle_write_bytes: "Shuffle write",
  spill_bytes: "Spill",
  cache_read_bytes: "Cache read",
  cache_write_bytes: "Cache write",
  output_bytes: "Output",
  unfinished_bytes: "Unfinished output",
};

// A task stands out at this many times its stage's median, if the excess is large enough to matter.
const OUTLIER_RATIO = 2;
const LEAST_EXCESS_MS = 500;
const LEAST_EXCESS_BYTES = 2 ** 20;

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const largest = (items, value) => items.reduce((best, item) => (value(item) > value(best) ? item : best), items[0]);
const ascending = (items, value) => Float64Array.from(items, value).sort();
const quantile = (sorted, share) => sorted[Math.floor(share * (sorted.length - 1))] ?? 0;
const hasFailed = (task) => task.status === "failed" || task.status === "lost";

function groups(items, key) {
  const found = new Map();
  for (const item of items) (found.get(key(item)) ?? found.set(key(item), []).get(key(item))).push(item);
  return found;
}

function totals(tasks) {
  const succeeded = tasks.filter((task) => task.status === "succeeded");
  return {
    ...Object.fromEntries(Object.keys(SIZES).map((size) => [size, sum(succeeded, (task) => task[size])])),
    tasks,
    succeeded,
    running: sum(tasks, (task) => task.status === "running"),
    unfinished: sum(tasks, (task) => task.status === "unfinished"),
    failed: sum(tasks, hasFailed),
    taskTime: sum(tasks, (task) => task.time),
    localBytes: sum(succeeded, (task) => (task.input_is_local ? task.input_bytes : 0)),
  };
}

// The report says ANY both of a task that missed its hosts and of one that had none to prefer.
function place(task) {
  if (task.locality === "PROCESS_LOCAL") return "process";
  if (task.locality === "NODE_LOCAL" || task.input_is_local) return "node";
  if (task.locality === "RACK_LOCAL") return "rack";
  return task.preferred_hosts.length ? "remote" : "anywhere";
}

// Whether its input crossed the network. What comes from S3 does, though no host is nearer than another.
const isRemote = (task) => task.place === "rack" || task.place === "remote" || (task.place === "anywhere" && !!task.input);

function splitInput(task) {
  const [, path, start, length, moreFiles] = task.input?.match(/^(.*):(\d+)\+(\d+)( and \d+ more)?$/s) ?? [];
  const range = start && [Number(start), Number(start) + Number(length)];
  Object.assign(task, { path: path ?? task.input ?? "", range, moreFiles });
}

// The folder that holds all of the paths, with its slash.
function commonFolder(paths) {
  let folder = paths[0]?.replace(/[^/]*$/, "") ?? "";
  for (const path of paths) while (!path.startsWith(folder)) folder = folder.replace(/[^/]*\/$/, "");
  return /:\/\/?$/.test(folder) ? "" : folder;
}

const byId = (items) => new Map(items.map((item) => [item.id, item]));

function analyseStage(stage, report, jobsById) {
  const job = (stage.firstJob = jobsById.get(stage.job));
  const keepsOutput = job?.output_committed ?? job?.status !== "failed";
  for (const [index, task] of stage.tasks.entries()) {
    task.stage = stage.id;
    task.key = `${stage.id}/${index}`;
    [task.output_bytes, task.unfinished_bytes] = keepsOutput ? [task.output_bytes, 0] : [0, task.output_bytes];
    task.end = task.end_ms ?? report.elapsed_ms;
    task.time = task.end - task.start_ms;
    task.read = task.input_bytes + task.shuffle_read_bytes + task.cache_read_bytes;
    task.place = place(task);
    splitInput(task);
  }
  Object.assign(stage, totals(stage.tasks));
  stage.done = new Set(stage.succeeded.map((task) => task.partition)).size;
  stage.start = stage.tasks[0]?.start_ms ?? 0;
  stage.end = largest(stage.tasks, (task) => task.end)?.end ?? 0;
  stage.medianTime = quantile(ascending(stage.succeeded, (task) => task.time), 0.5);
  stage.medianRead = quantile(ascending(stage.succeeded, (task) => task.read), 0.5);
  const standsOut = (value, median, excess) =>
    stage.succeeded.length > 2 && value > OUTLIER_RATIO * median && value - median >= excess;
  for (const task of stage.tasks) {
    task.straggles = standsOut(task.time, stage.medianTime, LEAST_EXCESS_MS);
    task.isSkewed = standsOut(task.read, stage.medianRead, LEAST_EXCESS_BYTES);
  }
  if (stage.running) stage.status = "running";
  else if (stage.unfinished) stage.status = "unfinished";
  else if (stage.done >= stage.partitions) stage.status = "succeeded";
  else if (job?.status === "failed") stage.status = stage.failed ? "failed" : "stopped";
  else stage.status = job?.status ?? "stopped";
}

// Gives each attempt, or stage, the first lane that is free when it starts, and returns how many lanes that takes.
function assignLanes(tasks) {
  const freeAt = [];
  for (const task of tasks.sort((a, b) => a.start_ms - b.start_ms)) {
    const free = freeAt.findIndex((time) => time <= task.start_ms);
    task.lane = free < 0 ? freeAt.length : free;
    freeAt[task.lane] = task.end;
  }
  return freeAt.length;
}

function programStatus(report, isLive) {
  if (isLive && !report.finished) return "running";
  const status = report.status ?? (report.finished ? report.jobs.at(-1)?.status : "running");
  if (status === "running") return "unfinished";
  return status === "killed" ? "interrupted" : status;
}

function analyse(report, isLive) {
  // In a file, nothing that was running will be heard of again.
  const all = isLive && !report.finished ? [] : [...report.jobs, ...report.stages.flatMap((stage) => stage.tasks)];
  all.filter((item) => item.status === "running").forEach((item) => (item.status = "unfinished"));
  const jobsById = byId(report.jobs);
  report.stages.forEach((stage) => analyseStage(stage, report, jobsById));
  const tasks = report.stages.flatMap((stage) => stage.tasks);
  const executors = [...groups(tasks, (task) => task.executor)].map(([id, own]) => ({
    id,
    host: own[0].host,
    lanes: assignLanes(own),
    ...totals(own),
  }));
  executors.sort((a, b) => a.host.localeCompare(b.host, "en", { numeric: true }));
  for (const neighbours of groups(executors, (executor) => executor.host).values()) {
    neighbours.forEach((executor, index) => {
      executor.name = neighbours.length > 1 ? `${executor.host} #${index + 1}` : executor.host;
      executor.tasks.forEach((task) => (task.executorName = executor.name));
    });
  }
  const folder = commonFolder(tasks.map((task) => task.path).filter(Boolean));
  tasks.forEach((task) => (task.file = task.path.slice(folder.length)));
  const status = programStatus(report, isLive);
  return { ...report, ...totals(tasks), status, executors, folder, stagesById: byId(report.stages) };
}

