// StarGAN v2 redraws a source in the style, and the domain, of a reference.
import { choices, element, frame, row } from "./controls.js";
import { decodeAll, showImage, showTensor, toTensor } from "./pictures.js";

const MODEL = "stargan2-faces";

export default async function build({ examples, models, open, live }) {
  const { domains } = models[MODEL];
  const [run, sources, ...references] = await Promise.all([
    open(MODEL),
    decodeAll(examples.sources),
    ...domains.map((name) => decodeAll(examples.references[name])),
  ]);
  const everyReference = Object.assign({}, ...references);
  const frames = [frame("Source", "content"), frame("StarGAN v2"), frame("Reference", "style")];
  const [source, result, reference] = frames.map(({ canvas }) => canvas);
  const target = element("span", { class: "key-domain" });
  frames[1].node.append(target);

  const refresh = live(async () => {
    const chosen = pickedReference.value();
    const domain = references.findIndex((images) => chosen in images);
    showImage(source, sources[pickedSource.value()]);
    showImage(reference, everyReference[chosen]);
    const inputs = {
      picture: toTensor(source),
      domain: { data: BigInt64Array.of(BigInt(domain)), dims: [1] },
      reference: toTensor(reference),
    };
    showTensor(result, await run(inputs));
    target.textContent = `Target domain: ${domains[domain]} hair`;
  });

  const pickedSource = choices("Source", sources, refresh, { kind: "gallery" });
  const pickedReference = choices("Reference", everyReference, refresh, { kind: "gallery" });
  pickedReference.choose(examples.first);
  const titled = (title, tint, { node }) =>
    row(`tint-${tint}`, element("span", { class: "title" }, title), node);
  return [
    row("frames trio", ...frames.map(({ node }) => node)),
    row(
      "galleries",
      titled("Pick a source", "content", pickedSource),
      titled("Pick a reference", "style", pickedReference),
    ),
  ];
}
