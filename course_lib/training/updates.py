"""The `step` that a method receives: its optimisers, loss scaling and the log of its terms."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from course_lib.methods.contract import Method, Optimiser, Terms
from course_lib.ops.convolution import MatrixRoutes
from course_lib.ops.orthogonal import orthogonalised
from course_lib.training.hardware import Hardware
from course_lib.training.replay import Batch, Logged

FIRST_SCALE, HOPELESS_SCALE = 2.0**12, 2.0**-10


class Updates:
    """Implements `Step`. Nothing that a step calls here waits for the device."""

    def __init__(self, method: Method, hardware: Hardware) -> None:
        self.number, self.progress = 0, torch.zeros((), device=hardware.device)
        self.method, self.hardware = method, hardware
        # Watching every call for a convolution costs a narrow network more than it gains.
        widths = (min(p.shape[:2]) for p in method.parameters() if p.ndim == 4)
        self.routed = hardware.routes and max(widths, default=0) > 128
        self.recipes = method.optimisers()
        self.weights = {
            name: {p: self._as_stored(p.detach()) for p in _parameters(recipe)}
            for name, recipe in self.recipes.items()
        }
        self.optimisers = {name: self._adam(name) for name in self.recipes}
        self.scaler = torch.GradScaler(
            hardware.device.type, FIRST_SCALE, enabled=hardware.dtype == torch.float16
        )
        self.phases: Logged = []  # of the step in hand
        self.logged: Logged = []  # since the losses were last taken

    def follow_schedules(self) -> None:
        """Before each step, since a replayed one runs no Python."""
        self.progress.fill_(self.number / self.method.settings.steps)
        for name, recipe in self.recipes.items():
            rate = recipe.rate * _main_share(recipe) * self.method.learning_rate(self.number)
            (group,) = self.optimisers[name].param_groups
            group["lr"] = group["lr"].fill_(rate) if self.hardware.replay else rate

    def take_step(self, batch: Batch) -> Logged:
        self.phases = []
        with self.hardware.autocast(), MatrixRoutes() if self.routed else nullcontext():
            self.method.training_step(batch, self)
        return self.phases

    def lazy_turns(self) -> tuple[str, ...]:
        """The optimisers whose lazy regulariser runs in this step."""
        intervals = {name: recipe.lazy_interval for name, recipe in self.recipes.items()}
        return tuple(name for name, k in intervals.items() if k and self.number % k == 0)

    def update(self, optimiser: str | Sequence[str], terms: Terms) -> None:
        self._descend([optimiser] if isinstance(optimiser, str) else optimiser, terms)

    def lazily(self, optimiser: str, terms: Callable[[], Terms]) -> None:
        if optimiser in self.lazy_turns():
            self._descend([optimiser], terms(), weight=self.recipes[optimiser].lazy_interval)

    def gradient(self, output: Tensor, of: Tensor) -> Tensor:
        scale = self.scaler.scale(torch.ones((), device=output.device))
        with torch.autocast(output.device.type, enabled=False):
            (slope,) = torch.autograd.grad(output.float().sum() * scale, of, create_graph=True)
        return slope.float() / scale

    def reset(self, optimiser: str) -> None:
        self.optimisers[optimiser].state.clear()

    def take_losses(self) -> dict[str, float]:
        """The mean of each term since the last call."""
        names = [name for phase, _ in self.logged for name in phase]
        values = torch.cat([values for _, values in self.logged]).tolist() if names else []
        self.logged.clear()
        # In float16 an overflow now and then is routine: that update was skipped.
        routine = self.scaler.is_enabled() and self.scaler.get_scale() > HOPELESS_SCALE
        series = defaultdict(list)
        for name, value in zip(names, values, strict=True):
            if math.isfinite(value) or not routine:
                series[name].append(value)
        return {name: sum(each) / len(each) for name, each in series.items()}

    def state(self) -> dict[str, Tensor]:
        """Adam's moments by optimiser and parameter number, and the loss scale."""
        state = {
            f"{name}.{index}.{key}": self._as_stored(value, back=True)
            for name, optimiser in self.optimisers.items()
            for index, moments in optimiser.state_dict()["state"].items()
            for key, value in moments.items()
        }
        scaling = self.scaler.state_dict().items()
        return state | {f"scaler.{key}": torch.tensor(value) for key, value in scaling}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for name, optimiser in self.optimisers.items():
            moments = {}
            for index in range(len(self.weights[name])):
                if saved := under(f"{name}.{index}", state).items():
                    moments[index] = {
                        key: self._as_stored(x).clone(memory_format=torch.contiguous_format)
                        for key, x in saved
                    }
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        if scaling := under("scaler", state):
            self.scaler.load_state_dict({key: value.item() for key, value in scaling.items()})

    def _as_stored(self, x: Tensor, back: bool = False) -> Tensor:
        """A view with its axes in the order of memory. Fused Adam copies any other gradient."""
        if x.ndim != 4 or not self.hardware.channels_last:
            return x
        return x.movedim(3, 1) if back else x.movedim(1, 3)

    def _adam(self, name: str) -> torch.optim.Adam:
        settings, recipe = self.method.settings, self.recipes[name]
        share = _main_share(recipe)
        return torch.optim.Adam(
            self.weights[name].values(),
            lr=torch.zeros((), device=self.hardware.device) if self.hardware.replay else 0.0,
            betas=(settings.beta1**share, settings.beta2**share),
            weight_decay=recipe.weight_decay,
            fused=self.hardware.fused or None,
            capturable=self.hardware.replay,
        )

    def _descend(self, names: Sequence[str], terms: Terms, weight: float = 1) -> None:
        values = torch.stack([term.float() for term in terms.values()])
        logged = values.detach().clone()
        self.phases.append((tuple(terms), logged))
        with torch.autocast(self.hardware.device.type, enabled=False):
            # Naming the inputs spares the weight gradients of every other network on the way.
            views = {p: view for name in names for p, view in self.weights[name].items()}
            self.scaler.scale(weight * values.sum()).backward(inputs=list(views))
            for p, view in views.items():
                view.grad, p.grad = None if p.grad is None else self._as_stored(p.grad), None
            gradients = [view.grad for view in views.values() if view.grad is not None]
            self.hardware.team.average([logged, *gradients])
            if self.method.settings.orthogonal:
                for gradient in (each for each in gradients if each.ndim > 1):
                    gradient.copy_(orthogonalised(gradient))
            for name in names:
                self.scaler.step(self.optimisers[name])
                self.optimisers[name].zero_grad()
            self.scaler.update()


def under(prefix: str, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The entries whose dotted names start with `prefix`, without it."""
    start = f"{prefix}."
    return {key.removeprefix(start): state[key] for key in state if key.startswith(start)}


def _parameters(recipe: Optimiser) -> list[nn.Parameter]:
    return [parameter for network in recipe.networks for parameter in network.parameters()]


def _main_share(recipe: Optimiser) -> float:
    """With a lazy regulariser, k steps make k + 1 updates. Rate and memory shrink to match."""
    k = recipe.lazy_interval
    return k / (k + 1) if k else 1.0
