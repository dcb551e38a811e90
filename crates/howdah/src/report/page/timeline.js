// Attempts over time, a band of lanes for each executor. It is a canvas, since there may be 100,000 of them.

// Each key is also the name of a colour in the style sheet.
const SHADES = {
  process: "Process-local",
  node: "Node-local",
  rack: "Rack-local (remote)",
  remote: "Remote",
  anywhere: "No preference",
  bad: "Failed or lost",
  killed: "Killed",
};
const AXIS_HEIGHT = 20;
const STAGE_HEIGHT = 20;
const MOST_STAGE_LANES = 6;
const BAND_GAP = 8;
const LEAST_DRAG = 5;

const shade = (task) => (hasFailed(task) ? "bad" : task.status === "killed" ? "killed" : task.place);

class Timeline {
  constructor(section, choose) {
    this.canvas = section.querySelector("canvas");
    this.legend = section.querySelector(".legend");
    this.zoomOut = section.querySelector("button");
    this.zoomOut.onclick = () => {
      // The button is about to go.
      this.canvas.focus({ preventScroll: true });
      this.zoomTo(null);
    };
    this.cursor = new Cursor(this, choose);
    this.canvas.onpointerdown = (event) => {
      this.drag = [event.offsetX, event.offsetX];
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => {
      describe(this.drag ? null : this.taskAt(event), event);
      if (!this.drag) return;
      this.drag[1] = event.offsetX;
      this.draw();
    };
    this.canvas.onpointerup = (event) => {
      if (!this.drag) return;
      const [left, right] = [this.drag[0], event.offsetX].sort((a, b) => a - b);
      this.drag = null;
      if (right - left < LEAST_DRAG) choose(this.taskAt(event)?.stage ?? null);
      else this.zoomTo([this.timeAt(left), this.timeAt(right)]);
    };
    this.canvas.onpointercancel = () => (this.drag = null);
    this.canvas.onpointerleave = () => this.cursor.describe();
    addEventListener("resize", () => this.view && this.draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.view && this.draw());
  }

  show(view, chosen) {
    Object.assign(this, { view, chosen });
    const byShade = groups(chosen === null ? view.tasks : view.stagesById.get(chosen).tasks, shade);
    const entry = ([name, title]) => {
      const swatch = element("i");
      swatch.style.background = `var(--${name})`;
      return element("li", {}, swatch, `${title}: ${count(byShade.get(name).length)}`);
    };
    const entries = Object.entries(SHADES).filter(([name]) => byShade.has(name)).map(entry);
    const pale = (view.running > 0 && "Pale attempts are running") || (view.unfinished > 0 && "Pale attempts had not ended");
    update(this.legend, ...entries, element("li", {}, pale));
    this.draw();
  }

  zoomTo(range) {
    this.zoom = range;
    this.zoomOut.hidden = !range;
    this.draw();
  }

  x(time) {
    return this.left + ((time - this.from) / (this.to - this.from)) * (this.width - this.left);
  }

  timeAt(x) {
    return this.from + (Math.max(0, x - this.left) / (this.width - this.left)) * (this.to - this.from);
  }

  measure() {
    const { executors, stages } = this.view;
    const started = stages.filter((stage) => stage.tasks.length);
    const whole = [largest(started, (stage) => -stage.start)?.start ?? 0, largest(started, (stage) => stage.end)?.end ?? 0];
    this.whole = whole;
    [this.from, this.to] = this.zoom ?? whole;
    this.to = Math.max(this.to, this.from + 1);
    this.width = this.canvas.clientWidth;
    const longestName = largest(executors, (executor) => executor.name.length)?.name ?? "";
    this.left = Math.min(this.width / 4, Math.max(60, 14 + 7 * longestName.length));
    this.laneHeight = Math.max(1, Math.min(20, Math.floor(500 / sum(executors, (executor) => executor.lanes))));
    this.spans = started.map((stage) => ({ stage, start_ms: stage.start, end: stage.end }));
    this.height = AXIS_HEIGHT + STAGE_HEIGHT * Math.min(MOST_STAGE_LANES, assignLanes(this.spans)) + 4;
    this.bands = executors.map((executor) => {
      const band = { executor, top: this.height, height: Math.max(12, executor.lanes * this.laneHeight) + BAND_GAP };
      this.height += band.height;
      return band;
    });
  }

  draw() {
    this.measure();
    const { canvas, width, height } = this;
    canvas.style.height = `${height}px`;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const style = getComputedStyle(canvas);
    const names = [...Object.keys(SHADES), "line", "faint", "text", "chosen", "accent"];
    const colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: `11px ${style.fontFamily}`, textBaseline: "middle" });

    this.drawAxes(pen, colours);
    pen.rect(this.left, 0, width, height);
    pen.clip();
    this.drawStages(pen, colours);
    this.bands.forEach((band) => this.drawBand(pen, colours, band));
    this.cursor.draw(pen, colours);
    if (this.drag) {
      Object.assign(pen, { globalAlpha: 0.2, fillStyle: colours.accent });
      pen.fillRect(this.drag[0], 0, this.drag[1] - this.drag[0], height);
    }
  }

  drawAxes(pen, colours) {
    const rough = Math.max(1, ((this.to - this.from) * 90) / this.width);
    const [unit, unitName] = rough > 60_000 ? [60_000, "min"] : [1000, "s"];
    const power = unit * 10 ** Math.floor(Math.log10(rough / unit));
    const step = [1, 2, 5, 10].map((factor) => factor * power).find((candidate) => candidate >= rough);
    for (let time = Math.ceil(this.from / step) * step; time < this.to; time += step) {
      pen.fillStyle = colours.line;
      pen.fillRect(Math.round(this.x(time)), 2, 1, this.height);
      pen.fillStyle = colours.faint;
      const label = `${count(time / unit)} ${unitName}`;
      if (this.x(time) + 4 + pen.measureText(label).width < this.width) pen.fillText(label, this.x(time) + 4, 8);
    }
    for (const { executor, top, height } of this.bands) {
      pen.fillStyle = colours.line;
      pen.fillRect(0, top, this.width, 1);
      pen.fillStyle = colours.text;
      pen.fillText(executor.name, 0, top + height / 2 + 1, this.left - 8);
    }
  }

  drawStages(pen, colours) {
    for (const { stage, lane } of this.spans.filter(({ lane }) => lane < MOST_STAGE_LANES)) {
      const top = AXIS_HEIGHT + lane * STAGE_HEIGHT;
      const left = Math.max(this.left, this.x(stage.start));
      const width = Math.min(this.width, this.x(stage.end)) - left - 1;
      if (width <= 0) continue;
      pen.fillStyle = colours.chosen;
      pen.fillRect(left, top, width, STAGE_HEIGHT - 2);
      const label = [`Stage ${stage.id}: ${stage.name}`, `Stage ${stage.id}`, `${stage.id}`].find(
        (text) => pen.measureText(text).width + 8 < width,
      );
      pen.fillStyle = colours.text;
      pen.fillText(label ?? "", left + 4, top + STAGE_HEIGHT / 2);
    }
  }

  // The left, top, width and height of an attempt's bar.
  bar(task, band) {
    const [left, right] = [this.x(task.start_ms), this.x(task.end)];
    const width = right - left > 3 ? right - left - 1 : Math.max(hasFailed(task) ? 3 : 1, right - left);
    const thickness = this.laneHeight > 3 ? this.laneHeight - 1 : this.laneHeight;
    return [left, band.top + BAND_GAP / 2 + 1 + task.lane * this.laneHeight, width, thickness];
  }

  drawBand(pen, colours, band) {
    // Failures go on top, where thousands of thin neighbours cannot hide them.
    for (const task of [...band.executor.tasks, ...band.executor.tasks.filter(hasFailed)]) {
      if (task.end < this.from || task.start_ms > this.to) continue;
      const isDimmed = this.chosen !== null && task.stage !== this.chosen;
      pen.globalAlpha = isDimmed ? 0.15 : task.end_ms === null ? 0.55 : 1;
      pen.fillStyle = colours[shade(task)];
      pen.fillRect(...this.bar(task, band));
    }
  }

  taskAt({ offsetX, offsetY }) {
    const band = this.bands?.find(({ top, height }) => offsetY >= top && offsetY < top + height);
    if (!band || offsetX < this.left) return null;
    const lane = Math.floor((offsetY - band.top - BAND_GAP / 2) / this.laneHeight);
    const within = (slack) => (task) =>
      task.lane === lane && this.x(task.start_ms) - slack <= offsetX && offsetX <= this.x(task.end) + slack;
    return band.executor.tasks.find(within(0)) ?? band.executor.tasks.find(within(3));
  }
}
