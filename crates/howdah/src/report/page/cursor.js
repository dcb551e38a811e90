// The timeline by keyboard: a cursor that stands on one attempt while the canvas has the focus.

const LEAST_ZOOM_MS = 10;

class Cursor {
  constructor(timeline, choose) {
    // `key` is that of the attempt, which outlasts a redraw.
    Object.assign(this, { timeline, choose, key: null, isShown: false });
    const { canvas } = timeline;
    canvas.onfocus = () => canvas.matches(":focus-visible") && this.moveTo(this.here()?.task);
    canvas.onblur = () => this.hide();
    canvas.addEventListener("pointerdown", () => this.hide());
    canvas.onkeydown = (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.press(event.key)) event.preventDefault();
    };
    addEventListener("scroll", () => this.isShown && this.describe());
  }

  // The attempt and its band. At first, that is the chosen stage's first attempt.
  here() {
    const { view, chosen, bands } = this.timeline;
    const first = view?.stagesById.get(chosen)?.tasks[0] ?? view?.tasks[0];
    const task = view?.tasks.find((candidate) => candidate.key === this.key) ?? first;
    return task && { task, band: bands.find((band) => band.executor.id === task.executor) };
  }

  // Returns whether the key means something here.
  press(key) {
    const { task, band } = this.here() ?? {};
    if (!task) return false;
    const { timeline } = this;
    const { tasks } = band.executor;
    const along = (steps) => tasks[Math.max(0, Math.min(tasks.length - 1, tasks.indexOf(task) + steps))];
    const across = (steps) => {
      const { executor } = timeline.bands[timeline.bands.indexOf(band) + steps] ?? {};
      return executor ? largest(executor.tasks, (other) => -Math.abs(other.start_ms - task.start_ms)) : task;
    };
    const tenth = Math.ceil(tasks.length / 10);
    const moves = {
      ArrowLeft: () => along(-1),
      ArrowRight: () => along(1),
      PageUp: () => along(-tenth),
      PageDown: () => along(tenth),
      Home: () => tasks[0],
      End: () => tasks.at(-1),
      ArrowUp: () => across(-1),
      ArrowDown: () => across(1),
    };
    const length = timeline.to - timeline.from;
    if (key in moves) this.moveTo(moves[key]());
    else if (key === "+" || key === "=") this.moveTo(task, length / 2);
    else if (key === "-") this.moveTo(task, length * 2);
    else if (key === "0") this.moveTo(task, Infinity);
    else if (key === "Enter" || key === " ") this.choose(timeline.chosen === task.stage ? null : task.stage);
    else if (key === "Escape") this.hide();
    else return false;
    return true;
  }

  // Shows `length` milliseconds around the attempt. With no length, the timeline moves only if the attempt is outside.
  moveTo(task, length) {
    if (!task) return;
    Object.assign(this, { key: task.key, isShown: true });
    const { timeline } = this;
    const [start, end] = timeline.whole;
    const isOutside = task.end <= timeline.from || task.start_ms >= timeline.to;
    const shown = Math.max(LEAST_ZOOM_MS, length ?? timeline.to - timeline.from);
    const from = Math.max(start, Math.min(end - shown, (task.start_ms + task.end - shown) / 2));
    if (length || isOutside) timeline.zoomTo(shown < end - start ? [from, from + shown] : null);
    else timeline.draw();
    // With many executors the canvas is taller than the window.
    const { clientY } = this.point(this.here());
    if (clientY < find("header").offsetHeight || clientY > innerHeight) scrollBy(0, clientY - innerHeight / 2);
    this.describe();
  }

  hide() {
    if (!this.isShown) return;
    this.isShown = false;
    this.timeline.draw();
    this.describe();
  }

  point({ task, band }) {
    const [left, top, , height] = this.timeline.bar(task, band);
    const canvas = this.timeline.canvas.getBoundingClientRect();
    return { clientX: canvas.x + Math.max(left, this.timeline.left), clientY: canvas.y + top + height };
  }

  describe() {
    const here = this.isShown && this.here();
    describe(here?.task, here && this.point(here));
  }

  draw(pen, colours) {
    const here = this.isShown && this.here();
    if (!here) return;
    const [left, top, width, height] = this.timeline.bar(here.task, here.band);
    Object.assign(pen, { globalAlpha: 1, strokeStyle: colours.text, lineWidth: 2 });
    pen.strokeRect(left - 1, top - 1, width + 2, height + 2);
    this.describe();
  }
}

