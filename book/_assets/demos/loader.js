// Brings a demo to life: its module, its examples and its networks, all from this site.
import { element } from "./controls.js";
import { download, filesOf, network, received } from "./networks.js";

/** Replace the still above `box` by the demo `name`. */
export async function start(name, box) {
  const [{ default: build }, manifest] = await Promise.all([
    import(`./${name}.js`),
    download(`examples/${name}.json`).then((bytes) => new Response(bytes).json()),
  ]);
  const warning = box.querySelector("[role=alert]");
  const warn = (message) => {
    warning.textContent = message;
  };
  const timing = element("p", { class: "timing" });
  const running = [];

  /** The network `model` as an async function from named tensors to a picture. */
  const open = (model) => withProgress(network(model), filesOf(model), manifest.bytes, warning);

  /** Wrap `update` so that calls never pile up: while it runs, they merge into one more run. */
  function live(update) {
    let stale = false;
    async function refresh() {
      stale = true;
      if (box.ariaBusy === "true") return;
      box.ariaBusy = "true";
      while (stale) {
        stale = false;
        const began = performance.now();
        try {
          await update();
          timing.textContent = `Computed on this device in ${Math.ceil(performance.now() - began)} ms`;
        } catch (error) {
          warn("The model could not be run. Reload the page, and try again.");
          console.error(error);
        }
      }
      box.ariaBusy = "false";
    }
    running.push(refresh);
    return refresh;
  }

  const parts = await build({ ...manifest, open, live, warn });
  await Promise.all(running.map((refresh) => refresh()));
  const stage = element("div", { class: `stage ${name}`, tabindex: -1 }, ...parts, timing);
  box.querySelector("button[data-demo]").replaceWith(stage);
  stage.focus({ preventScroll: true });
}

/** Show, before `place`, how much of `files` has arrived until `promise` settles. */
async function withProgress(promise, files, bytes, place) {
  const sum = (size) => files.reduce((total, file) => total + size(file), 0);
  const total = sum((file) => bytes[file]);
  const bar = element("progress", { max: total });
  const words = element("span");
  const line = element("label", { class: "loading" }, bar, words);
  function report() {
    bar.value = sum((file) => received.get(file) ?? 0);
    words.textContent = `Loading ${Math.round(bar.value / 1e6)} of ${Math.round(total / 1e6)} MB`;
  }
  report();
  place.before(line);
  const timer = setInterval(report, 100);
  try {
    return await promise;
  } finally {
    clearInterval(timer);
    line.remove();
  }
}
