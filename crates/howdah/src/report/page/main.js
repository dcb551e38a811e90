// Gets the report, from the page itself or from the driver, and draws it.

// What is drawn, and a newer view that waits for the reader to let go of the page.
let view = null;
let waiting = null;
let heardAt = null;
// The id of the chosen stage, and the key of the attempt that a link has led to.
let chosen = null;
let chosenTask = null;

const goTo = { stage: choose, task: showTask };
const filter = find("#tasks input");
const graph = new Graph(find("#graph"), choose);
const timeline = new Timeline(find("#timeline"), choose);
const tables = {
  stages: new Table(find("#stages"), 15, stageColumns(choose)),
  spread: new Table(find("#spread"), 15, SPREAD_COLUMNS),
  tasks: new Table(find("#tasks"), 25, TASK_COLUMNS),
  executors: new Table(find("#executors"), 15, EXECUTOR_COLUMNS),
  jobs: new Table(find("#jobs"), 10, JOB_COLUMNS),
  counters: new Table(find("#counters"), 15, COUNTER_COLUMNS),
};

function choose(stage, task = null) {
  [chosen, chosenTask] = [stage, task];
  tables.tasks.page = 0;
  draw();
  tables.stages.turnToChosen();
}

function showTask(stage, key) {
  filter.value = "";
  choose(stage, key);
  const row = tables.tasks.turnToChosen();
  row?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "center", inline: "start" });
}

function showStatus(className, textContent) {
  const status = find("#status");
  // A screen reader says it again each time that it is set.
  if (status.textContent !== textContent) Object.assign(status, { className, textContent });
  document.title = `${textContent} · ${(waiting ?? view)?.program ?? "Howdah"}`;
}

function drawTasks() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (task) => {
    const facts = [task.input, task.executorName, task.status, SHADES[task.place], task.error];
    const traits = [task.straggles && "straggler", task.isSkewed && "skew", isRemote(task) && "remote"];
    const text = [...facts, ...traits].filter(Boolean).join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const tasks = chosen === null ? view.tasks : view.stagesById.get(chosen).tasks;
  find("#tasks small").textContent = view.folder && `Files are in ${view.folder}`;
  tables.tasks.show(words.length ? tasks.filter(matches) : tasks, (task) => task.key === chosenTask);
}

function draw() {
  if (!view) return;
  // The driver forgets old stages.
  if (!view.stagesById.has(chosen)) chosen = null;
  const stage = chosen === null ? null : view.stagesById.get(chosen);
  const started = new Date(view.started_at_ms).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  const leftOut = view.jobs_left_out && `${counted(view.jobs_left_out, "earlier job")} left out`;
  find("#about").textContent = [view.program, view.master, started, leftOut].filter(Boolean).join(" · ");
  find("#selection").hidden = find("#spread").hidden = !stage;
  find("#selection span").textContent = stage && `Stage ${stage.id}: ${stage.name}`;
  drawTotals(find("#totals"), view);
  drawList(find("#failures"), failures(view, goTo), "are in the tables of tasks and jobs");
  drawList(find("#findings"), findings(stage ? [stage] : view.stages, view.warnings, goTo), "are left out");
  graph.show(view.stages, chosen);
  timeline.show(view, chosen);
  tables.stages.show(view.stages, (row) => row === stage);
  tables.spread.show(stage ? spread(stage) : []);
  drawTasks();
  tables.executors.show(view.executors);
  tables.jobs.show(view.jobs.map((job) => ({ ...job, time: (job.end_ms ?? view.elapsed_ms) - job.start_ms })));
  tables.counters.show(counters(view));
  find("#counters").hidden = !tables.counters.rows.length;
}

// Drawing would take away the text that the reader has selected, or the button that they are pressing.
function drawWaiting() {
  const isSelecting = !!view && !getSelection().isCollapsed;
  find("#paused").hidden = !(waiting && isSelecting);
  if (!waiting || isSelecting) return;
  if (find("main button:active, .stage:active")) return void setTimeout(drawWaiting, 100);
  [view, waiting] = [waiting, null];
  draw();
}

function show(report, isLive) {
  [waiting, heardAt] = [analyse(report, isLive), new Date()];
  const isEmpty = !waiting.jobs.length && !["running", "failed", "interrupted", "unfinished"].includes(waiting.status);
  showStatus(isEmpty ? "stopped" : waiting.status, isEmpty ? "no job ran" : waiting.status);
  find("#connection").textContent = "";
  drawWaiting();
}

function showSilence() {
  showStatus("unfinished", "no answer");
  const text = `The driver has not answered${heardAt ? ` since ${heardAt.toLocaleTimeString()}` : ""}. Trying again`;
  if (find("#connection").textContent !== text) find("#connection").textContent = text;
}

filter.oninput = () => {
  tables.tasks.page = 0;
  if (view) drawTasks();
};
find("#selection button").onclick = () => {
  // The button is about to go.
  find("#graph .chosen .title")?.focus({ preventScroll: true });
  choose(null);
};
find("#paused button").onclick = () => getSelection().removeAllRanges();
document.addEventListener("selectionchange", drawWaiting);

const saved = JSON.parse(find("#report").textContent);
if (saved) show(saved, false);
else follow((report) => show(report, true), showSilence);
