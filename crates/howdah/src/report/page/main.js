// Gets the report, from the page itself or again and again from the driver, and draws it.

// A large report is asked for less often, so that watching does not slow the driver.
const POLL = { leastMs: 1000, mostMs: 30_000, bytesPerMs: 2000 };

let view = null;
let chosen = null;

const filter = find("#tasks input");
const timeline = new Timeline(find("#timeline"), choose);
const tables = {
  stages: new Table(find("#stages"), 15, stageColumns(choose)),
  spread: new Table(find("#spread"), 15, SPREAD_COLUMNS),
  tasks: new Table(find("#tasks"), 25, TASK_COLUMNS),
  executors: new Table(find("#executors"), 15, EXECUTOR_COLUMNS),
  jobs: new Table(find("#jobs"), 10, JOB_COLUMNS),
};

function choose(stage) {
  chosen = stage;
  tables.tasks.page = 0;
  draw();
}

function showStatus(className, textContent) {
  Object.assign(find("#status"), { className, textContent });
  document.title = `${textContent} · ${view?.program ?? "Howdah"}`;
}

function drawTasks() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (task) => {
    const facts = [task.input, task.executorName, task.status, SHADES[task.place], task.error];
    const text = [...facts, task.straggles && "straggler", task.isSkewed && "skew"].filter(Boolean).join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const tasks = chosen === null ? view.tasks : view.stagesById.get(chosen).tasks;
  find("#tasks small").textContent = view.folder && `Files are in ${view.folder}`;
  tables.tasks.show(words.length ? tasks.filter(matches) : tasks);
}

function draw() {
  // The driver forgets old stages.
  if (!view.stagesById.has(chosen)) chosen = null;
  const stage = chosen === null ? null : view.stagesById.get(chosen);
  const started = new Date(view.started_at_ms).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  const leftOut = view.jobs_left_out && `${counted(view.jobs_left_out, "earlier job")} left out`;
  find("#about").textContent = [view.program, view.master, started, leftOut].filter(Boolean).join(" · ");
  find("#selection").hidden = find("#spread").hidden = !stage;
  find("#selection span").textContent = stage && `Stage ${stage.id}: ${stage.name}`;
  drawTotals(find("#totals"), view);
  drawList(find("#failures"), failures(view, choose), "are in the tables of tasks and jobs");
  drawList(find("#findings"), findings(stage ? [stage] : view.stages, view.warnings, choose), "are left out");
  drawGraph(find("#graph"), view.stages, chosen, choose);
  timeline.show(view, chosen);
  tables.stages.show(view.stages, (row) => row === stage);
  tables.spread.show(stage ? spread(stage) : []);
  drawTasks();
  tables.executors.show(view.executors);
  tables.jobs.show(view.jobs.map((job) => ({ ...job, time: (job.end_ms ?? view.elapsed_ms) - job.start_ms })));
}

function show(report, isLive) {
  view = analyse(report);
  const last = view.jobs.at(-1)?.status;
  if (isLive && !view.finished) showStatus("running", "running");
  else if (view.jobs.some((job) => job.status === "running")) showStatus("stopped", "unfinished");
  else showStatus(last ?? "stopped", last ?? "no job ran");
  // Drawing would take away the text that the reader has selected, or the button that they are pressing.
  if (view.finished || (getSelection().isCollapsed && !find("main button:active"))) draw();
}

async function follow() {
  const ask = (wait) => fetch(`report.json?wait=${wait}`).then((response) => (response.ok ? response.text() : null));
  for (let asked = ask(0); ; ) {
    const text = await asked.catch(() => null);
    if (text === null) return showStatus("stopped", "the driver no longer answers");
    const report = JSON.parse(text);
    if (report.finished) return show(report, true);
    // Asked before drawing, so that the driver has a request to answer if it ends meanwhile.
    asked = ask(Math.round(Math.min(POLL.mostMs, Math.max(POLL.leastMs, text.length / POLL.bytesPerMs))));
    show(report, true);
  }
}

filter.oninput = () => {
  tables.tasks.page = 0;
  if (view) drawTasks();
};
find("#selection button").onclick = () => choose(null);

const saved = JSON.parse(find("#report").textContent);
if (saved) show(saved, false);
else follow();
