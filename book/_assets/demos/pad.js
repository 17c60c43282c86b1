// A picture to draw on, beside what a network makes of it. The pad has the network's own pixels.
import { ARROWS, button, clamp, element, frame, onDrag, row } from "./controls.js";
import { decodeAll, showImage, showTensor, toTensor } from "./pictures.js";

const MOST_UNDONE = 100;
const KEY_STEP = 1 / 32; // of the pad's side
const KEYS = "Arrow keys move the pen. Space lowers and lifts it.";

/** `paint(context, points)` draws one stroke, and `blank` is the colour of an empty pad. */
export async function pad({ examples, open, live }, { model, title, tools, paint, blank }) {
  const [run, images] = await Promise.all([open(model), decodeAll(examples.pictures)]);
  const [input, output] = [frame(title, "content"), frame("Pix2Pix paints")];
  const { canvas } = input;
  const context = canvas.getContext("2d");
  const refresh = live(async () =>
    showTensor(output.canvas, await run({ picture: toTensor(canvas) })),
  );
  showImage(canvas, Object.values(images)[0]);

  const history = [];
  let stroke = [];
  let lowered = false; // by the keyboard

  function remember() {
    history.push(context.getImageData(0, 0, canvas.width, canvas.height));
    if (history.length > MOST_UNDONE) history.shift();
    stroke = [];
  }

  // The whole stroke is drawn afresh, since overlapping pieces would thicken its soft edge.
  function draw(place, first) {
    if (first || !history.length) remember();
    stroke.push(place.map((share) => share * canvas.width));
    context.putImageData(history.at(-1), 0, 0);
    paint(context, stroke);
    refresh();
  }

  const cursor = element("span", { class: "cursor" });
  const sheet = element(
    "div",
    { class: "sheet", tabindex: 0, role: "application" },
    canvas,
    cursor,
  );
  sheet.ariaLabel = `${title}. ${KEYS}`;
  input.node.append(sheet, element("span", { class: "keys" }, KEYS));
  onDrag(sheet, canvas, draw);

  let pen = [0.5, 0.5];
  sheet.addEventListener("blur", () => {
    lowered = cursor.classList.toggle("lowered", false);
  });
  sheet.addEventListener("keydown", (event) => {
    const step = ARROWS[event.key];
    if (!step && event.key !== " ") return;
    event.preventDefault();
    if (step) pen = pen.map((share, axis) => clamp(share + KEY_STEP * step[axis], 0, 1));
    else lowered = cursor.classList.toggle("lowered");
    Object.assign(cursor.style, { left: `${100 * pen[0]}%`, top: `${100 * pen[1]}%` });
    if (lowered) draw(pen, !step);
  });

  const edit = (change) => () => {
    remember();
    change();
    refresh();
  };
  const undo = button("Undo", () => {
    if (history.length) context.putImageData(history.pop(), 0, 0);
    refresh();
  });
  const clear = edit(() => {
    context.fillStyle = blank;
    context.fillRect(0, 0, canvas.width, canvas.height);
  });
  const starts = Object.values(images).map((image) =>
    button(
      image,
      edit(() => showImage(canvas, image)),
    ),
  );
  return [
    row("frames with-pad", input.node, output.node),
    tools.node,
    row("bar", row("thumbnails", ...starts), row("actions", undo, button("Clear", clear))),
  ];
}
