// The reader's own photo, painted by CycleGAN. The file is read here and sent nowhere.
import { button, element, frame, row } from "./controls.js";
import { decodeAll, showImage, showTensor, toTensor } from "./pictures.js";

const MODEL = "cyclegan-monet";
const MOST_OBLONG = 4; // a longer panorama is scaled down further, to bound the work

export default async function build({ examples, models, open, live, warn }) {
  const [run, images] = await Promise.all([open(MODEL), decodeAll(examples.pictures)]);
  const [photo, painting] = [frame("Photograph", "content"), frame("CycleGAN paints", "style")];
  const refresh = live(async () =>
    showTensor(painting.canvas, await run({ picture: toTensor(photo.canvas) })),
  );
  showImage(photo.canvas, Object.values(images)[0]);

  function paint(image, scale) {
    warn("");
    showImage(photo.canvas, image, scale);
    refresh();
  }

  async function read(file) {
    if (!file) return;
    // A bitmap is turned upright by the file's EXIF orientation.
    const bitmap = await createImageBitmap(file).catch(() => null);
    if (!bitmap) {
      warn(`“${file.name}” is not a picture that this browser can read. Try a JPEG, PNG or WebP.`);
      return;
    }
    const sides = [bitmap.width, bitmap.height];
    const side = Math.max(Math.min(...sides), Math.max(...sides) / MOST_OBLONG);
    paint(bitmap, Math.min(1, models[MODEL].size / side));
    bitmap.close();
  }

  const picker = element("input", { type: "file", accept: "image/*", hidden: "" });
  picker.addEventListener("change", () => {
    read(picker.files[0]);
    picker.value = ""; // or the same file could not be chosen twice
  });
  const frames = row("frames", photo.node, painting.node);
  frames.addEventListener("dragover", (event) => event.preventDefault());
  frames.addEventListener("drop", (event) => {
    event.preventDefault();
    read(event.dataTransfer.files[0]);
  });

  const choose = button("Choose your photo", () => picker.click(), { class: "main" });
  const save = button("Save", () =>
    element("a", { href: painting.canvas.toDataURL(), download: "monet.png" }).click(),
  );
  const starts = Object.values(images).map((image) => button(image, () => paint(image)));
  return [frames, row("bar", row("thumbnails", ...starts), row("actions", choose, save, picker))];
}
