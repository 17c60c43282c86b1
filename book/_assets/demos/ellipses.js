// Two covariances to drag, and the three maps that carry the first towards the second.
import { ARROWS, choices, clamp, element, onDrag, row, setAttributes } from "./controls.js";
import { apply, MAPS, product, root, transpose } from "./transport.js";

const RIM = 2; // an ellipse is drawn at this many standard deviations
const THINNEST = 0.2; // as a standard deviation: it keeps the handles apart, and T finite
const KEY_STEP = 0.1;
const HANDLES = ["first axis", "second axis", "centre"];

const plus = (p, q) => [p[0] + q[0], p[1] + q[1]];
const minus = (p, q) => [p[0] - q[0], p[1] - q[1]];
const squared = ([x, y]) => x * x + y * y;
const shape = (tag, attributes) =>
  setAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

/** The two axes of an ellipse, each one standard deviation long, as the rows of a matrix. */
function axes({ angle, deviations: [first, second] }) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return [first * cos, first * sin, -second * sin, second * cos];
}

const covariance = (ellipse) => product(transpose(axes(ellipse)), axes(ellipse));

function handlePlaces(ellipse) {
  const offsets = [
    [RIM, 0],
    [0, RIM],
    [0, 0],
  ];
  return offsets.map((offset) => plus(ellipse.mean, apply(offset, axes(ellipse))));
}

/** The ellipse whose handle `number` is at `place`. */
function dragged(ellipse, number, place) {
  if (HANDLES[number] === "centre") return { ...ellipse, mean: place };
  const [x, y] = minus(place, ellipse.mean);
  const deviations = ellipse.deviations.with(number, Math.max(THINNEST, Math.hypot(x, y) / RIM));
  return { ...ellipse, deviations, angle: Math.atan2(y, x) - (number * Math.PI) / 2 };
}

export default function build({ examples: { cloud, ellipses, limit } }) {
  const rims = Object.fromEntries(
    ["content", "style", "ink"].map((tint) => [
      tint,
      shape("circle", { r: RIM, class: `rim tint-${tint}` }),
    ]),
  );
  const paths = cloud.map(() => shape("line", {}));
  const starts = cloud.map(() => shape("circle", { r: 0.04, class: "point tint-content" }));
  const ends = cloud.map(() => shape("circle", { r: 0.04, class: "point tint-ink" }));
  const svg = shape("svg", {
    viewBox: [-limit, -limit, 2 * limit, 2 * limit],
    "aria-hidden": true,
  });
  const upright = svg.appendChild(shape("g", { transform: "scale(1 -1)" }));
  upright.append(shape("path", { d: `M${-limit} 0H${limit}M0 ${-limit}V${limit}` }));
  upright.append(...Object.values(rims), ...paths, ...starts, ...ends);
  const plane = row("plane", svg);

  const handles = {};
  for (const name of Object.keys(ellipses)) {
    handles[name] = HANDLES.map((part, number) => {
      const handle = element("div", {
        class: `handle tint-${name}`,
        tabindex: 0,
        role: "application",
      });
      handle.ariaLabel = `${name} ellipse, ${part}. Arrow keys move it.`;
      handle.classList.toggle("centre", part === "centre");
      function move(place) {
        const next = dragged(
          ellipses[name],
          number,
          place.map((value) => clamp(value, -limit, limit)),
        );
        const farthest = Math.max(...handlePlaces(next).flat().map(Math.abs));
        if (farthest < limit + 1e-9) ellipses[name] = next; // no handle may leave the plane
        draw();
      }
      onDrag(
        handle,
        svg,
        ([x, y], first) => first || move([limit * (2 * x - 1), limit * (1 - 2 * y)]),
      );
      handle.addEventListener("keydown", (event) => {
        if (!ARROWS[event.key]) return;
        event.preventDefault();
        const step = apply(ARROWS[event.key], [KEY_STEP, 0, 0, -KEY_STEP]);
        move(plus(handlePlaces(ellipses[name])[number], step));
      });
      return plane.appendChild(handle);
    });
  }

  const cards = Object.fromEntries(
    Object.keys(MAPS).map((name) => [
      name,
      [element("b", {}, name), element("output"), row("meter"), element("small")],
    ]),
  );
  const picker = choices("Map", cards, glide, { kind: "cards" });

  function outline(rim, matrix, mean) {
    rim.setAttribute("transform", `matrix(${[...root(matrix), ...mean]})`);
  }

  function draw() {
    const { content, style } = ellipses;
    const [source, target] = [covariance(content), covariance(style)];
    outline(rims.content, source, content.mean);
    outline(rims.style, target, style.mean);
    for (const [name, ellipse] of Object.entries(ellipses)) {
      handlePlaces(ellipse).forEach(([x, y], number) => {
        const place = { left: `${50 + (50 * x) / limit}%`, top: `${50 - (50 * y) / limit}%` };
        Object.assign(handles[name][number].style, place);
      });
    }

    // The cloud has mean 0 and covariance I exactly, so these points have the ellipse's moments.
    const centred = cloud.map((point) => apply(point, root(source)));
    const before = centred.map((point) => plus(point, content.mean));
    const results = Object.entries(MAPS).map(([name, map]) => {
      const T = map(source, target);
      const after = centred.map((point) => plus(apply(point, T), style.mean));
      const cost =
        after.reduce((sum, y, n) => sum + squared(minus(y, before[n])), 0) / cloud.length;
      return { name, after, cost, reached: product(transpose(T), source, T) };
    });

    const dearest = Math.max(1e-6, ...results.map(({ cost }) => cost));
    const shift = squared(minus(style.mean, content.mean));
    for (const { name, cost, reached } of results) {
      const [, figure, meter, verdict] = cards[name];
      const right = reached.every((entry, at) => Math.abs(entry - target[at]) < 0.005);
      figure.textContent = cost.toFixed(2);
      meter.style = `--shift: ${(100 * shift) / dearest}%; --cost: ${(100 * cost) / dearest}%`;
      verdict.textContent = right ? "right covariance" : "wrong covariance";
    }

    const { after, reached } = results.find(({ name }) => name === picker.value());
    outline(rims.ink, reached, style.mean);
    before.forEach(([x1, y1], n) => {
      const [x2, y2] = after[n];
      setAttributes(paths[n], { x1, y1, x2, y2 });
      setAttributes(starts[n], { cx: x1, cy: y1 });
      setAttributes(ends[n], { cx: x2, cy: y2 });
    });
  }

  /** Send each point along its path, under the map that was just picked. */
  function glide() {
    draw();
    if (matchMedia("(prefers-reduced-motion)").matches) return;
    ends.forEach((end, n) => {
      const [x, y] = ["cx", "cy"].map(
        (axis) => starts[n].getAttribute(axis) - end.getAttribute(axis),
      );
      const journey = { transform: [`translate(${x}px, ${y}px)`, "translate(0, 0)"] };
      end.animate(journey, { duration: 900, easing: "ease-in-out" });
    });
  }

  picker.choose("Optimal");
  glide();
  const named = (name) => element("b", { class: `key-${name}` }, name);
  const side = row(
    "side",
    element(
      "p",
      {},
      "Drag the handles of the ",
      named("content"),
      " and the ",
      named("style"),
      ", and pick a map.",
    ),
    picker.node,
    element(
      "p",
      { class: "note" },
      "A cost is the mean squared length of the lines. Its faint part moves the centre, and is the same for every map.",
    ),
  );
  return [row("board", plane, side)];
}
