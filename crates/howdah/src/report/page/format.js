// Elements and numbers. Text from the report reaches the page only as text nodes, never as markup.

const find = (selector) => document.querySelector(selector);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

// A key tells an element from the others of its container, wherever it is drawn next.
function keyed(key, made) {
  made.dataset.key = key;
  return made;
}

// The live page is drawn every second, which must not cost the reader their focus or their place in a long message.
function update(container, ...children) {
  const old = container.children;
  if (old.length === children.length && children.every((child, index) => child.isEqualNode(old[index]))) return;
  const byKey = () => new Map([...container.querySelectorAll("[data-key]")].map((found) => [found.dataset.key, found]));
  const focused = container.contains(document.activeElement) && document.activeElement;
  const scrolled = [...byKey()].map(([key, found]) => [key, found.scrollTop]).filter(([, top]) => top);
  container.replaceChildren(...children);
  const made = byKey();
  scrolled.forEach(([key, top]) => made.get(key)?.scrollTo({ top }));
  if (!focused) return;
  // If it has gone, Tab still goes on from here.
  (made.get(focused.dataset.key) ?? Object.assign(container, { tabIndex: -1 })).focus({ preventScroll: true });
}

const span = (className, ...children) => element("span", { className }, ...children);
const button = (key, properties, ...children) => keyed(key, element("button", { type: "button", ...properties }, ...children));
const link = (key, text, onclick) => button(key, { className: "link", onclick }, text);
const message = (key, text) => keyed(`message ${key}`, element("pre", {}, text));

const numberFormat = new Intl.NumberFormat("en");
const count = (number) => numberFormat.format(number);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
// Rounded down, so that 100% means all.
const percent = (part, whole) => (whole ? `${Math.floor((part * 100) / whole)}%` : "");

function bytes(number) {
  const power = number < 1024 ? 0 : Math.min(5, Math.floor(Math.log2(number) / 10));
  const scaled = number / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

