"""From a `Graph` to the bytes of an ONNX file. Importing this needs the `onnx` extra."""

import json
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError
from onnxscript import ir
from torch import Tensor, nn

from course_lib.exporting.graphs import SIDES, Graph

PRODUCER = "course-lib"
OPSET = 18


class Traced(nn.Module):
    """A graph as the module that the exporter wants."""

    def __init__(self, model: nn.Module, graph: Graph) -> None:
        super().__init__()
        self.model, self.run = model, graph.run

    def forward(self, inputs: list[Tensor]) -> Tensor:
        return self.run(*inputs).clamp(-1, 1)


def to_onnx(model: nn.Module, graph: Graph, metadata: Mapping[str, Any]) -> bytes:
    """The graph with its weights inside, and each entry of `metadata` as JSON."""
    traced, examples = Traced(model, graph).eval(), list(graph.inputs.values())
    traced(examples)  # or the library's caches would fill with the tracer's stand-ins for tensors
    free_axes = [
        dict(enumerate(graph.any_size.get(name, ()), start=x.ndim - 2))
        for name, x in graph.inputs.items()
    ]
    with _quietly():
        program = torch.onnx.export(
            traced,
            (examples,),
            input_names=list(graph.inputs),
            output_names=["output"],
            dynamic_shapes=(free_axes,),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    if graph.any_size:  # the tracer cannot see that padding and cropping cancel
        program.model.graph.outputs[0].shape = ir.Shape([1, 3, *SIDES])
    # The exporter notes each operation's stack trace, with the paths of this machine.
    ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    program.model.producer_name, program.model.producer_version = PRODUCER, None
    program.model.metadata_props.update({key: json.dumps(x) for key, x in metadata.items()})
    return bytes(program.model_proto.SerializeToString())


def read_metadata(path: Path) -> dict[str, Any] | None:
    """The metadata of an exported file, or None if something else wrote the file."""
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        return None
    if model.producer_name != PRODUCER:
        return None
    return {entry.key: json.loads(entry.value) for entry in model.metadata_props}


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own internals, and of torchvision's absence."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
