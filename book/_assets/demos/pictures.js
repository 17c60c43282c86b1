// Canvases to tensors (1, 3, H, W) in [-1, 1], and back.
import { element } from "./controls.js";

export function toTensor(canvas) {
  const { width, height } = canvas;
  const pixels = canvas.getContext("2d").getImageData(0, 0, width, height).data;
  const area = width * height;
  const data = new Float32Array(3 * area);
  for (let channel = 0; channel < 3; channel++) {
    for (let at = 0; at < area; at++)
      data[channel * area + at] = pixels[4 * at + channel] / 127.5 - 1;
  }
  return { data, dims: [1, 3, height, width] };
}

export function showTensor(canvas, { data, dims: [, , height, width] }) {
  const picture = new ImageData(width, height);
  const area = width * height;
  picture.data.fill(255);
  for (let channel = 0; channel < 3; channel++) {
    for (let at = 0; at < area; at++) {
      picture.data[4 * at + channel] = (data[channel * area + at] + 1) * 127.5;
    }
  }
  Object.assign(canvas, { width, height });
  canvas.getContext("2d").putImageData(picture, 0, 0);
}

/** Draw an image on white, at `scale` times its size. */
export function showImage(canvas, image, scale = 1) {
  const sides = [image.naturalWidth ?? image.width, image.naturalHeight ?? image.height];
  [canvas.width, canvas.height] = sides.map((side) => Math.max(1, Math.round(side * scale)));
  const context = canvas.getContext("2d");
  Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
}

/** Decoded images, under the same names as their addresses. */
export async function decodeAll(addresses) {
  const images = Object.entries(addresses).map(async ([name, src]) => {
    const image = element("img", { src, alt: name, class: "dark-light", draggable: false });
    await image.decode();
    return [name, image];
  });
  return Object.fromEntries(await Promise.all(images));
}
