// Lay out a building in labelled rectangles, as the training maps do, and Pix2Pix paints it.
import { choices, element } from "./controls.js";
import { pad } from "./pad.js";

const STAMP = [8, 12]; // what a tap leaves: about one window, in pixels

export default function build(demo) {
  const colour = (label) => `rgb(${demo.examples.palette[label]})`;
  const options = Object.keys(demo.examples.palette).map((label) => [
    label,
    [element("i", { style: `background: ${colour(label)}` }), label],
  ]);
  const tools = choices("Label", Object.fromEntries(options), null, { kind: "chips palette" });
  tools.choose("balcony");

  function paint(context, points) {
    // Whole pixels, since a blend of two labels' colours is no label.
    const [[x, y], [endX, endY]] = [points[0], points.at(-1)].map((point) => point.map(Math.round));
    context.fillStyle = colour(tools.value());
    if (Math.hypot(endX - x, endY - y) < 3) {
      context.fillRect(x - STAMP[0] / 2, y - STAMP[1] / 2, ...STAMP);
    } else {
      context.fillRect(x, y, endX - x || 2, endY - y || 2);
    }
  }

  const title = "Drag a rectangle here";
  return pad(demo, { model: "pix2pix-facades", title, tools, paint, blank: colour("facade") });
}
