// The page's networks. They share one worker, so the page stays responsive while they run.

const RUNTIME = "runtime/ort-wasm-simd-threaded.wasm";

/** Bytes that have arrived, by file. */
export const received = new Map();

export const filesOf = (model) => [RUNTIME, `models/${model}.onnx`];

export async function download(file) {
  received.set(file, 0);
  const response = await fetch(new URL(file, import.meta.url));
  if (!response.ok) throw new Error(`${file}: ${response.status}`);
  const counter = new TransformStream({
    transform(chunk, stream) {
      received.set(file, received.get(file) + chunk.length);
      stream.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(counter)).arrayBuffer();
}

/** Remember each result of `make`, but not a failure, so that the reader can try again. */
function remembered(make) {
  const made = new Map();
  return (key) => {
    if (!made.has(key)) {
      made.set(key, make(key));
      made.get(key).catch(() => made.delete(key));
    }
    return made.get(key);
  };
}

/** A function that calls one of the worker's actions. The worker answers in order. */
const runtime = remembered(async () => {
  const binary = await download(RUNTIME);
  const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  const waiting = [];
  worker.onmessage = ({ data }) => {
    const { resolve, reject } = waiting.shift();
    if (data.error) reject(new Error(data.error));
    else resolve(data.result);
  };
  worker.onerror = () => {
    for (const { reject } of waiting.splice(0)) reject(new Error("The worker failed"));
  };
  const ask = (...request) =>
    new Promise((resolve, reject) => {
      waiting.push({ resolve, reject });
      worker.postMessage(request);
    });
  await ask("prepare", binary);
  return ask;
});

export const network = remembered(async (model) => {
  const [ask, file] = await Promise.all([runtime(), download(filesOf(model).at(-1))]);
  await ask("open", model, file);
  return (inputs) => ask("run", model, inputs);
});
