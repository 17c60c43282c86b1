// Runs the exported networks. A tensor travels as { data, dims }.
import { env, InferenceSession, Tensor } from "./runtime/ort.wasm.bundle.min.mjs";

const sessions = new Map();

const actions = {
  prepare(binary) {
    env.wasm.wasmBinary = binary;
    env.wasm.numThreads = 1; // threads need headers that GitHub Pages does not send
    env.logLevel = "error";
  },
  async open(model, file) {
    sessions.set(model, await InferenceSession.create(file));
  },
  async run(model, inputs) {
    const tensors = Object.entries(inputs).map(([name, x]) => [name, new Tensor(x.data, x.dims)]);
    const { output } = await sessions.get(model).run(Object.fromEntries(tensors));
    return { data: output.data, dims: output.dims };
  },
};

let queue = Promise.resolve();
self.onmessage = ({ data: [action, ...given] }) => {
  queue = queue
    .then(() => actions[action](...given))
    .then(
      (result) => self.postMessage({ result }),
      (error) => self.postMessage({ error: String(error) }),
    );
};
