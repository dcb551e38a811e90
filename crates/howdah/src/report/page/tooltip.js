// The details of one attempt, beside a point of the window.

function describe(task, point) {
  const tooltip = find("#tooltip");
  tooltip.hidden = !task;
  if (!task) return;
  const sizes = Object.entries(SIZES).filter(([size]) => task[size]);
  const lines = [
    element("b", {}, `Stage ${task.stage}, partition ${task.partition}, attempt ${task.attempt}`),
    span("", span(task.status, task.status), ` · ${duration(task.time)} · ${SHADES[task.place]} on ${task.executorName}`),
    task.preferred_hosts.length > 0 && `Prefers ${task.preferred_hosts.join(", ")}`,
    sizes.map(([size, title]) => `${title} ${bytes(task[size])}`).join(" · "),
    task.input,
    task.error && span("failed", task.error.slice(0, 400)),
  ];
  update(tooltip, ...lines.map((line) => element("div", {}, line)));
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.max(0, Math.min(point.clientX + 12, innerWidth - tooltip.offsetWidth - 24))}px`;
  const below = point.clientY + 16;
  tooltip.style.top = `${below + tooltip.offsetHeight < innerHeight ? below : below - 28 - tooltip.offsetHeight}px`;
}

