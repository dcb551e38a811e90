// The stage graph: a box for each stage with the calls that it runs, and an arrow for each shuffle.

const BOX = { width: 280, gapX: 100, gapY: 12, line: 18, frame: 64, mostCalls: 6 };
const MOST_BOXES = 40;

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

// The line number is the part to look up, so it is the names that give way.
function callLine(text) {
  const [, name, file, line] = text.match(/^(.*?) (at .*)(:\d+)$/s) ?? [null, text];
  const parts = [span("name", name), file && span("file faint", file), line && span("line faint", line)];
  return element("span", { className: "call", title: text }, ...parts);
}

// The lines of a box between its meter and its facts.
function boxLines(stage, isOpen, toggle) {
  const note = (label, text) => text && element("span", { title: text }, span("faint", `${label} `), text);
  const notes = [note("for", stage.firstJob?.description), note("RDD", stage.rdd_names?.join(", "))].filter(Boolean);
  const all = stage.operators.length ? stage.operators : [stage.name];
  if (all.length <= BOX.mostCalls) return [...notes, ...all.map(callLine)];
  const onclick = (event) => {
    event.stopPropagation();
    toggle(stage.id);
  };
  const label = isOpen ? "Show fewer" : `${all.length - BOX.mostCalls + 1} more`;
  const opener = button(`calls ${stage.id}`, { className: "link more", ariaExpanded: isOpen, onclick }, label);
  return [...notes, ...all.slice(0, 2).map(callLine), opener, ...all.slice(isOpen ? 2 : 3 - BOX.mostCalls).map(callLine)];
}

// Each stage goes one column to the right of its last parent. Parents have lower ids.
function layOut(stages, linesOf) {
  const [boxes, bottoms] = [new Map(), []];
  for (const stage of stages) {
    const parents = stage.parents.map((id) => boxes.get(id)).filter(Boolean);
    const column = Math.max(-1, ...parents.map((parent) => parent.column)) + 1;
    const y = Math.max(bottoms[column] ?? BOX.gapY, parents[0]?.y ?? 0);
    const lines = linesOf(stage);
    const height = BOX.frame + BOX.line * lines.length;
    bottoms[column] = y + height + BOX.gapY;
    boxes.set(stage.id, { stage, lines, parents, column, x: column * (BOX.width + BOX.gapX), y, height });
  }
  return [...boxes.values()];
}

function stageBox({ stage, lines, x, y, height }, isChosen, choose) {
  const filled = span("");
  filled.style.width = percent(stage.done, stage.partitions);
  const sizes = ["input_bytes", "cache_read_bytes", "spill_bytes", "output_bytes", "unfinished_bytes"].filter((size) => stage[size]);
  const facts = [duration(stage.end - stage.start), ...sizes.map((size) => `${SIZES[size].toLowerCase()} ${bytes(stage[size])}`)];
  const title = [element("b", {}, `Stage ${stage.id} `, element("small", {}, `job ${stage.job}`)), taskCounts(stage)];
  const summary = stage.tasks.length ? facts.join(" · ") : "no task has started";
  const box = element(
    "div",
    { className: isChosen ? "stage chosen" : "stage", onclick: () => choose(isChosen ? null : stage.id) },
    // It is there for the keyboard: its clicks are the box's.
    button(`stage ${stage.id}`, { className: "title", ariaPressed: isChosen }, ...title),
    span(`meter ${stage.status}`, filled),
    ...lines,
    element("span", { className: "faint", title: summary }, summary),
  );
  Object.assign(box.style, { left: `${x}px`, top: `${y}px`, width: `${BOX.width}px`, height: `${height}px` });
  return box;
}

function taskCounts(stage) {
  const failed = stage.failed > 0 && span("failed", ` (${count(stage.failed)} failed)`);
  return span("", `${count(stage.done)} / ${count(stage.partitions)}`, failed);
}

// An arrow that would pass behind a box, and seem to start there, goes over the top of the graph.
function arrow(from, to, boxes) {
  const [x1, y1, x2, y2] = [from.x + BOX.width, from.y + 30, to.x - 2, to.y + 30];
  const isInTheWay = (box) => box.x > from.x && box.x < to.x && box.y < y1 && y1 < box.y + box.height;
  const detour = boxes.some(isInTheWay) ? `H${x1 + BOX.gapX - 28} V3` : "";
  return [
    svg("path", { d: `M${x1} ${y1} ${detour} H${x2 - 16} V${y2} H${x2} m-6 -4 l6 4 l-6 4` }),
    svg("text", { x: x1 + 8, y: y1 - 6 }, bytes(from.stage.shuffle_write_bytes)),
  ];
}

class Graph {
  constructor(section, choose) {
    // `opened` has the ids of the stages that show all of their calls.
    Object.assign(this, { choose, opened: new Set(), chosen: null });
    this.hint = section.querySelector("small");
    this.frame = section.querySelector(".scroll");
  }

  show(stages, chosen) {
    const hasMoved = chosen !== this.chosen;
    Object.assign(this, { stages, chosen });
    this.draw();
    if (hasMoved) this.follow();
  }

  draw() {
    const { stages, chosen, opened } = this;
    const middle = chosen === null ? stages.length : stages.findIndex((stage) => stage.id === chosen);
    const end = Math.min(stages.length, Math.max(MOST_BOXES, middle + MOST_BOXES / 2));
    const shown = stages.slice(Math.max(0, end - MOST_BOXES), end);
    this.hint.textContent =
      shown.length < stages.length
        ? `Stages ${shown[0].id} to ${shown.at(-1).id} of ${count(stages.length)}. Choose another in the table below`
        : "Arrows are shuffles. Choose a stage to see only its tasks";
    const toggle = (id) => {
      if (!opened.delete(id)) opened.add(id);
      this.draw();
    };
    const boxes = layOut(shown, (stage) => boxLines(stage, opened.has(stage.id), toggle));
    const width = Math.max(0, ...boxes.map((box) => box.x + BOX.width));
    const height = Math.max(0, ...boxes.map((box) => box.y + box.height));
    const arrows = boxes.flatMap((box) => box.parents.flatMap((parent) => arrow(parent, box, boxes)));
    const plane = element(
      "div",
      { className: "plane" },
      svg("svg", { width, height }, ...arrows),
      ...boxes.map((box) => stageBox(box, box.stage.id === chosen, this.choose)),
    );
    Object.assign(plane.style, { width: `${width}px`, height: `${height}px` });
    update(this.frame, plane);
  }

  // Brings the chosen box into the frame, and leaves the page where it is.
  follow() {
    const { frame } = this;
    const box = frame.querySelector(".chosen");
    if (!box) return;
    const place = (start, size, at, room) =>
      start >= at && start + size <= at + room ? at : start - Math.max(0, room - size) / 2;
    frame.scrollTo(
      place(box.offsetLeft, box.offsetWidth, frame.scrollLeft, frame.clientWidth),
      place(box.offsetTop, box.offsetHeight, frame.scrollTop, frame.clientHeight),
    );
  }
}
