// Draw an outline, and Pix2Pix paints it.
import { choices } from "./controls.js";
import { pad } from "./pad.js";

// In pixels. The outlines that the model learned from are black, and 4 wide with finer details.
const WIDTHS = { pen: 4, fine: 2, circle: 4, eraser: 8 };

export default function build(demo) {
  const tools = choices("Tool", {
    pen: "Pen",
    fine: "Fine pen",
    circle: "Circle",
    eraser: "Eraser",
  });

  function paint(context, points) {
    const tool = tools.value();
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
