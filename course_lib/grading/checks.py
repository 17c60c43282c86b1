"""The words in which checks are written."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from course_lib.grading.tasks import Assignment, Function, Mistake

__all__ = [
    "Assignment",
    "Function",
    "Mistake",
    "call",
    "close",
    "expect",
    "gradients",
    "number",
    "pair",
    "require",
    "rotation",
    "tensor",
]

TOLERANCE = 1e-3  # far above float32's rounding on any machine, far below a mistake


def require(condition: bool | Tensor, hint: str) -> None:
    if not condition:
        raise Mistake(hint)


def close(got: Any, wanted: Any, tolerance: float = TOLERANCE) -> bool:
    """Is every entry within `tolerance` · (1 + |wanted|)? `wanted` may broadcast to `got`."""
    got, wanted = (torch.as_tensor(x).detach().double() for x in (got, wanted))
    try:
        wanted = wanted.expand_as(got)
    except RuntimeError:
        return False
    return torch.allclose(got, wanted, rtol=tolerance, atol=tolerance)


def expect(
    got: Any,
    wanted: Any,
    hint: str,
    mistakes: Mapping[str, Any] | None = None,
    tolerance: float = TOLERANCE,
) -> None:
    """Require `got` to be `wanted`. `mistakes` maps a sharper hint to the value that earns it."""
    if close(got, wanted, tolerance):
        return
    for sharper, value in (mistakes or {}).items():
        require(not close(got, value, tolerance), sharper)
    raise Mistake(hint)


def tensor(value: Any, shape: Sequence[int] | None = None, what: str = "The result") -> Tensor:
    """`value`, once it is known to be a finite tensor of that shape."""
    require(value is not None, f"{what} is None. Is a return missing?")
    require(isinstance(value, Tensor), f"{what} should be a tensor, not {type(value).__name__}.")
    if shape is not None and value.shape != tuple(shape):
        raise Mistake(f"{what} should have shape {tuple(shape)}, not {tuple(value.shape)}.")
    require(value.isfinite().all(), f"{what} holds NaN or infinity.")
    return value


def number(value: Any, what: str = "The result") -> Tensor:
    """`value` as a scalar tensor, whether it came from Python, NumPy or torch."""
    require(value is None or isinstance(value, Real | Tensor), f"{what} should be a number.")
    return tensor(torch.tensor(float(value)) if isinstance(value, Real) else value, (), what)


def pair(value: Any, hint: str) -> Sequence[Any]:
    """`value`, once it is known to hold two results."""
    require(isinstance(value, tuple | list) and len(value) == 2, hint)
    return value


def gradients(result: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    """The slopes of a scalar result, which are zero for an input that it does not depend on."""
    require(result.requires_grad, "The result has no gradient. Stay in torch, and detach nothing.")
    return torch.autograd.grad(result, inputs, materialize_grads=True)


def call(function: Function, *args: Any, shape: Sequence[int] | None = None, **options: Any) -> Any:
    """Call a function that must leave its tensors alone. With `shape`, it must return a tensor."""
    tensors = [x for x in (*args, *options.values()) if isinstance(x, Tensor)]
    before = [x.detach().clone() for x in tensors]
    result = function(*args, **options)
    require(
        all(map(torch.equal, tensors, before)),
        "You changed an argument in place. Write x = x - y, not x -= y, and clone before you "
        "assign to entries.",
    )
    return result if shape is None else tensor(result, shape)


def rotation(size: int) -> Tensor:
    """A random orthogonal matrix, to disguise a problem whose answer is known."""
    return torch.linalg.qr(torch.randn(size, size)).Q
