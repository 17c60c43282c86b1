// The demos' controls. Each is a native element, so it works by keyboard and screen reader.

export function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

export function element(tag, attributes = {}, ...children) {
  const node = setAttributes(document.createElement(tag), attributes);
  node.append(...children);
  return node;
}

export const row = (kind, ...children) => element("div", { class: kind }, ...children);

export function button(content, action, attributes = {}) {
  const node = element("button", { type: "button", ...attributes }, content);
  node.addEventListener("click", action);
  return node;
}

/** A labelled canvas. `tint` is a colour of the book's key. */
export function frame(label, tint = "ink") {
  const canvas = element("canvas", { role: "img", "aria-label": label });
  canvas.getContext("2d", { willReadFrequently: true });
  const title = element("span", { class: "title" }, label);
  return { canvas, node: row(`frame tint-${tint}`, title, canvas) };
}

export function slider(label, { max, step = 0.05, value, reading, tint = "ink" }, changed) {
  const input = element("input", { type: "range", max, step, value, "aria-label": label });
  const output = element("output", { "aria-hidden": true });
  function report() {
    output.textContent = input.ariaValueText = reading(input.valueAsNumber);
  }
  report();
  input.addEventListener("input", report);
  input.addEventListener("input", changed);
  const title = element("span", { class: "title" }, label);
  return {
    node: row(`setting tint-${tint}`, title, input, output),
    value: () => input.valueAsNumber,
  };
}

let groups = 0;

/** Radio buttons or checkboxes. `options` maps each value to what is shown for it. */
export function choices(label, options, changed, { type = "radio", kind = "chips" } = {}) {
  const name = `demo-choice-${groups++}`;
  const node = element("div", { class: kind, role: "group", "aria-label": label });
  const inputs = Object.entries(options).map(([value, shown]) => {
    const input = element("input", { type, name, value });
    node.append(element("label", {}, input, ...[shown].flat()));
    return input;
  });
  inputs[0].checked = true;
  node.addEventListener("change", changed);
  const values = () => inputs.filter((input) => input.checked).map((input) => input.value);
  function choose(...wanted) {
    for (const input of inputs) input.checked = wanted.includes(input.value);
  }
  return { node, values, value: () => values()[0], choose };
}

/** The step that an arrow key asks for, with y downwards. */
export const ARROWS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** Call `moved(place, first)` as `handle` is dragged. `place` runs from 0 to 1 across `area`. */
export function onDrag(handle, area, moved) {
  function follow(event, first) {
    const { left, top, width, height } = area.getBoundingClientRect();
    moved([(event.clientX - left) / width, (event.clientY - top) / height], first);
  }
  handle.addEventListener("pointerdown", (event) => {
    if (!event.isPrimary || event.button) return;
    handle.setPointerCapture(event.pointerId);
    follow(event, true);
  });
  // Or Chromium takes a quick stroke for a fling, and spends the next tap on stopping it.
  handle.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
  handle.addEventListener("pointermove", (event) => {
    if (event.isPrimary && handle.hasPointerCapture(event.pointerId)) follow(event, false);
  });
}

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
