// Two generated faces, and a third that takes its content and its styles from either.
import { button, choices, element, frame, row, slider } from "./controls.js";
import { showTensor } from "./pictures.js";

const gaussian = () =>
  Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
const redrawn = (values) => values.map(gaussian);
const tensor = (values, ...dims) => ({ data: Float32Array.from(values), dims });

// The mapping networks rescale each code, so a straight line between two codes is an arc.
const between = (a, b, share) => a.map((value, at) => value + share * (b[at] - value));

function shareOfB(share) {
  if (share === 0 || share === 1) return share ? "from B" : "from A";
  return `${Math.round(100 * share)}% B`;
}

export default async function build({ examples, models, open, live, warn }) {
  let model = Object.keys(examples)[0];
  let run = await open(model);
  const [faceA, mixture, faceB] = [frame("Face A"), frame("Their mixture"), frame("Face B")];

  /** Draw on `canvas` with these shares of B: one for the content, and one for each resolution. */
  async function draw({ canvas }, contentShare, styleShare) {
    const { faces, noise } = examples[model];
    const [a, b] = faces;
    const sides = models[model].style_sides;
    const z = sides.flatMap((side) => between(a.z, b.z, styleShare(side)));
    const inputs = {
      z: tensor(z, 1, sides.length, a.z.length),
      truncation: tensor([psi.value()], 1),
    };
    if (a.content.length) {
      inputs.content_0 = tensor(between(a.content, b.content, contentShare), 1, a.content.length);
    }
    const gain = loudness.value();
    noise.forEach((map, layer) => {
      const side = Math.sqrt(map.length);
      const scaled = map.map((value) => gain * value);
      inputs[`noise_${layer}`] = tensor(scaled, 1, 1, side, side);
    });
    showTensor(canvas, await run(inputs));
  }

  let parentsDrawn = false;
  const remix = live(async () => {
    const mixed = layers.values();
    await draw(mixture, content.value(), (side) => (mixed.includes(`${side}`) ? style.value() : 0));
    if (parentsDrawn) return;
    parentsDrawn = true;
    await draw(faceA, 0, () => 0);
    await draw(faceB, 1, () => 1);
  });
  function redraw() {
    parentsDrawn = false;
    remix();
  }

  const share = { max: 1, reading: shareOfB };
  const content = slider("Content", { ...share, value: 0, tint: "content" }, remix);
  const style = slider("Style", { ...share, value: 1, tint: "style" }, remix);
  const resolutions = Object.fromEntries(models[model].style_sides.map((side) => [side, side]));
  const layers = choices("Layers that mix the style", resolutions, remix, { type: "checkbox" });
  const layersTitle = element("span", { class: "title" }, "at layers");
  const layersRow = row(
    "setting tint-style",
    layersTitle,
    layers.node,
    element("output", {}, "px"),
  );

  const { truncation } = examples[model];
  const psi = slider(
    "Truncation",
    { max: 1.5, value: truncation, reading: (value) => `ψ = ${value.toFixed(2)}` },
    redraw,
  );
  // The model hardly uses its noise, which shows only at many times its strength in training.
  const loudness = slider(
    "Noise",
    { max: 60, step: 1, value: 1, reading: (value) => `× ${value}`, tint: "diversity" },
    redraw,
  );
  const newNoise = button("New noise", () => {
    examples[model].noise = examples[model].noise.map(redrawn);
    redraw();
  });

  const newFace = (index) => () => {
    const face = examples[model].faces[index];
    Object.assign(face, { z: redrawn(face.z), content: redrawn(face.content) });
    redraw();
  };
  faceA.node.append(button("New A", newFace(0)));
  faceB.node.append(button("New B", newFace(1)));

  function fitControls() {
    const { faces, noise, mixed } = examples[model];
    content.node.hidden = !faces[0].content.length;
    loudness.node.hidden = newNoise.hidden = !noise.length;
    layers.choose(...mixed.map(String));
  }
  fitControls();

  const titles = Object.entries(examples).map(([name, { title }]) => [name, title]);
  const picker = choices("Generator", Object.fromEntries(titles), async () => {
    const wanted = picker.value();
    warn("");
    const opened = await open(wanted).catch(() => null);
    if (wanted !== picker.value()) return;
    if (!opened) {
      warn("That generator could not be loaded. Check your connection, and try again.");
      picker.choose(model);
      return;
    }
    [model, run] = [wanted, opened];
    fitControls();
    redraw();
  });

  return [
    picker.node,
    row("frames trio", faceA.node, mixture.node, faceB.node),
    row("settings", content.node, style.node, layersRow, psi.node, loudness.node, newNoise),
  ];
}
