// Draw a sketch, dab on some colours, and Pix2Pix paints it.
import { choices, element } from "./controls.js";
import { pad } from "./pad.js";

// In pixels. The sketches that the model learned from have thin lines, and dark parts filled in.
const WIDTHS = { pen: 1.5, marker: 5, circle: 1.5, eraser: 8 };
const DAB_GAP = 7; // between the dabs of one stroke

export default function build(demo) {
  const { palette, dabRadius } = demo.examples;
  const paints = Object.entries(palette).map(([name, colour]) => [
    name,
    [element("i", { style: `background: ${colour}` }), name],
  ]);
  const pens = { pen: "Pen", marker: "Marker", circle: "Circle", eraser: "Eraser" };
  const options = { ...pens, ...Object.fromEntries(paints) };
  const tools = choices("Tool", options, null, { kind: "chips palette" });

  // Separate discs of whole pixels, through which the lines show, as in training.
  function dab(context, points) {
    const reach = Math.floor(dabRadius);
    let last;
    for (const [x, y] of points.map((point) => point.map(Math.floor))) {
      if (last && Math.hypot(x - last[0], y - last[1]) < DAB_GAP) continue;
      last = [x, y];
      for (let down = -reach; down <= reach; down++) {
        const half = Math.floor(Math.sqrt(dabRadius ** 2 - down ** 2));
        context.fillRect(x - half, y + down, 2 * half + 1, 1);
      }
    }
  }

  function paint(context, points) {
    const tool = tools.value();
    if (tool in palette) {
      context.save();
      Object.assign(context, { fillStyle: palette[tool], globalCompositeOperation: "darken" });
      dab(context, points);
      context.restore();
      return;
    }
    const [[x, y], [endX, endY]] = [points[0], points.at(-1)];
    const strokeStyle = tool === "eraser" ? "white" : "black";
    Object.assign(context, {
      strokeStyle,
      lineWidth: WIDTHS[tool],
      lineCap: "round",
      lineJoin: "round",
    });
    context.beginPath();
    if (tool === "circle") {
      context.arc(x, y, Math.max(2, Math.hypot(endX - x, endY - y)), 0, 2 * Math.PI);
    } else {
      context.moveTo(x - 0.01, y); // a line of no length would not be drawn, and a tap is a dot
      for (const point of points) context.lineTo(...point);
    }
    context.stroke();
  }

  return pad(demo, { model: "pix2pix-emoji", title: "Draw here", tools, paint, blank: "white" });
}
