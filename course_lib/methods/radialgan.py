"""RadialGAN (Yoon et al. 2018): tables with different columns, joined through one latent hub."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from types import MappingProxyType

import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn.functional import pad

from course_lib.data.feeds import Description
from course_lib.data.tables import Table, as_text
from course_lib.data.tables_columns import (
    Column,
    cells_of,
    decode,
    encode,
    require_numbers,
    slot_names,
    with_response,
)
from course_lib.data.tables_feed import TableFeed
from course_lib.data.tables_generated import RESPONSE, SITES
from course_lib.errors import CourseError, choose, folded
from course_lib.methods.contract import Method, Optimiser, Step
from course_lib.methods.settings import Settings, setting
from course_lib.metrics.prediction import ALONE, POOLED, RESCALED, prediction_scores
from course_lib.metrics.report import MODEL, Scores
from course_lib.nets.radial import Spokes
from course_lib.ops.adversarial import log_critic_loss, non_saturating_loss
from course_lib.ops.randomness import seeded


@dataclass(frozen=True)
class RadialGANSettings(Settings):
    """The defaults are the paper's."""

    response: str = setting(RESPONSE, "the column to predict, which every table has")
    threshold: str = setting("", "a number that makes the response binary: above it or not")
    ignore: str = setting("", "columns to leave out, with commas between")
    split: int = setting(0, "which division of the rows into training, validation and test")
    target_rows: int = setting(0, "most training rows of the last domain; 0 for all")
    width: int = setting(0, "hidden units; 0 for the number of features", architecture=True)
    latent: int = setting(0, "length of a code; 0 for the number of features", architecture=True)
    variant: str = setting(
        "paper",
        "paper: two trips through the hub; authors: their code's trip through another domain",
        choices=("paper", "authors"),
        architecture=True,
    )
    cycle: float = setting(0.1, "weight of the cycle loss")
    anchor: float = setting(0.0, "weight of the change to columns that two tables share by name")
    noise: float = setting(0.0, "deviation of the noise on what the critics see")
    scatter: float = setting(0.0, "deviation of the noise on output cells that the input lacks")

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            usable = math.isfinite(float(self.threshold or 0))
        except ValueError:
            usable = False
        if not usable:
            raise CourseError(f"threshold must be a number, such as 0.5, not '{self.threshold}'.")


PAPER = RadialGANSettings(steps=20_000, batch=128, lr=1e-3, beta1=0.9, decay=0)
SMALL = PAPER.with_changes(
    dict(lr=5e-3, beta1=0.5, decay=0.5, width=32, latent=16, cycle=1)
    | dict(anchor=3, noise=1, scatter=0.7)
)


class RadialGAN(Method[RadialGANSettings]):
    """Translation among tables with different columns, to enlarge a small one for prediction."""

    name = "radialgan"
    presets = MappingProxyType(
        {
            "cpu": SMALL.with_changes(dict(steps=500, batch=32)),
            "gpu": SMALL.with_changes(dict(steps=2000, batch=128, lr=1e-3, noise=2)),
            "paper": PAPER,
        }
    )
    feed = TableFeed
    inference_networks = ("encoders", "decoders")
    bundled_domains = MappingProxyType({"tables": ",".join(SITES)})

    others: Tensor  # (K, K - 1): for each domain, all the rest
    used: Tensor  # (K, 1, slots): 0 on the padding
    shared: Tensor  # (K, K - 1, slots, slots): from a source's slot to the target's of that name

    def __init__(self, settings: RadialGANSettings, data: Description) -> None:
        super().__init__(settings, data)
        self.columns = [[Column(**each) for each in table["columns"]] for table in data.columns]
        names = list(map(slot_names, self.columns))
        K, slots = len(names), max(map(len, names))
        features = len({name for own in names for name in own[1:]})
        hidden, latent = settings.width or features, settings.latent or features
        # A class cannot be translated by a smooth map. It travels beside the code instead.
        self.carried = bool(self.columns[0][0].levels) or settings.variant == "authors"
        self.encoders = Spokes(K, slots, hidden, latent)
        self.decoders = Spokes(K, latent + self.carried, hidden, slots - self.carried)
        self.discriminators = Spokes(K, slots, hidden, 1)

        others = [[j for j in range(K) if j != i] for i in range(K)]
        padded = [own + [None] * (slots - len(own)) for own in names]
        constants = {
            "others": torch.tensor(others),
            "used": torch.tensor([[[float(bool(a)) for a in own]] for own in padded]),
            "shared": torch.tensor(
                [
                    [[[bool(a) and a == b for b in own] for a in padded[j]] for j in rest]
                    for own, rest in zip(padded, others, strict=True)
                ]
            ).float(),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    @classmethod
    def example_data(cls, settings: RadialGANSettings) -> Description:
        """Three tables with the same 30 features."""
        table = {"columns": [asdict(Column(str(number))) for number in range(31)]}
        return Description(tuple("ABC"), 0, 0, columns=(table,) * 3)

    def optimisers(self) -> dict[str, Optimiser]:
        return {
            "generator": Optimiser([self.encoders, self.decoders]),
            "critic": Optimiser([self.discriminators]),
        }

    def training_step(self, batch: tuple[Tensor, Tensor], step: Step) -> None:
        u, known = batch  # (K, M, slots); an unknown cell is 0 in both
        s, D = self.settings, self.discriminators
        # Products this small gain nothing from half precision, and its casts cost time.
        with torch.autocast(u.device.type, enabled=False):
            z = self.encoders(u)
            foreign_z, foreign_y = self.from_others(z), self.from_others(u[..., :1])
            fake = self.generate(foreign_z, foreign_y)
            if s.variant == "paper":
                terms = {"cycle": s.cycle * self.cycle_loss(u, known, z, foreign_z, fake)}
            else:
                terms = {"cycle": s.cycle * self.authors_cycle_loss(u, known, fake)}
                fake = self.generate(foreign_z.detach(), foreign_y)  # no gradient to the encoders
            if s.anchor:
                terms["anchor"] = s.anchor * self.anchor_loss(u, known, fake)

            # Fakes get the real rows' gaps, or a critic would know them for being complete.
            seen = torch.cat([u, fake * known.repeat(1, len(u) - 1, 1)], dim=1)
            if s.noise:
                seen = seen + s.noise * torch.randn_like(seen) * self.used
            scores, M = D(seen.detach()), u.shape[1]
            step.update("critic", {"critic": log_critic_loss(scores[:, :M], scores[:, M:])})
            step.update("generator", {"adversarial": non_saturating_loss(D(seen[:, M:]))} | terms)

    def from_others(self, x: Tensor) -> Tensor:
        """For each domain, the rows of all the rest: `(K, M, n)` to `(K, (K - 1) M, n)`."""
        return x.index_select(0, self.others.flatten()).view(len(x), -1, x.shape[2])

    def generate(self, z: Tensor, y: Tensor) -> Tensor:
        """Each domain's records G_i(z). `y` is the response of the rows that `z` came from."""
        if self.carried:
            return torch.cat([y, self.decoders(torch.cat([y, z], dim=2))], dim=2) * self.used
        return self.decoders(z) * self.used

    def cycle_loss(
        self, u: Tensor, known: Tensor, z: Tensor, foreign_z: Tensor, fake: Tensor
    ) -> Tensor:
        """E‖u - G_i(E_i(u))‖ + E‖z - E_i(G_i(z))‖, with the second z from other domains."""
        record_trip = (u - self.generate(z, u[..., :1])) * known
        code_trip = foreign_z - self.encoders(fake)
        return vector_norm(record_trip, dim=2).mean() + vector_norm(code_trip, dim=2).mean()

    def authors_cycle_loss(self, u: Tensor, known: Tensor, fake: Tensor) -> Tensor:
        """The root mean square error of the trip from domain i to j and back to i."""
        K, M, _ = u.shape
        codes = self.encoders(fake).view(K * (K - 1), M, -1)
        homeward = codes[self.others.flatten().argsort(stable=True)].view(K, (K - 1) * M, -1)
        u, known = u.repeat(1, K - 1, 1), known.repeat(1, K - 1, 1)
        error = (u - self.generate(homeward, u[..., :1])) * known
        return (vector_norm(error, dim=(1, 2)) / known[..., 1:].sum((1, 2)).clamp(1).sqrt()).mean()

    def anchor_loss(self, u: Tensor, known: Tensor, fake: Tensor) -> Tensor:
        """The mean squared change to standardised cells whose column both tables have."""
        wanted, counted = ((x[self.others] @ self.shared).flatten(1, 2) for x in (u, known))
        return ((fake - wanted).square() * counted).sum() / counted.sum()

    def path(self, step: int) -> bool:
        return True

    def position(self, domain: str | None) -> int:
        """A domain's number; the last by default."""
        names = self.data.domains
        return names.index(choose("domain", domain, names)) if domain else len(names) - 1

    @torch.no_grad()
    def codes(self, table: Table, source: str | None = None) -> Tensor:
        """Where a table's rows land in the hub, `(n, latent)`."""
        i = self.position(source or self.recognise(table))
        return self.encoders(self._for_all(self._records(table, i)))[i]

    @torch.no_grad()
    def translate(
        self,
        table: Table,
        to: str | None = None,
        source: str | None = None,
        seed: int | None = None,
        scatter: float | None = None,
    ) -> Table:
        """The same rows in the columns and units of `to`. A missing response stays missing.

        `scatter` replaces the setting: 0 gives the decoder's own output.
        """
        i, j = self.position(source or self.recognise(table)), self.position(to)
        records, slots = self._records(table, i), slot_names(self.columns[j])
        u = self._for_all(records)
        output = self.generate(self.encoders(u)[i].expand(len(u), -1, -1), u[..., :1])[j]

        # An invented cell is an exact function of its row, response included. Left like that, it
        # would give the response away, and a predictor would trust it more than a real one.
        gaps = dict(zip(slot_names(self.columns[i]), records.isnan().T, strict=True))
        invented = torch.stack([gaps.get(slot, torch.ones(len(table))) for slot in slots], dim=1)
        with seeded("scatter", seed or 0, i, j):
            draws = torch.randn(invented.shape) * invented
        scatter = self.settings.scatter if scatter is None else scatter
        cells = decode(output[:, : len(slots)].cpu() + scatter * draws, self.columns[j])

        response = self.columns[j][0].name
        given = cells_of(self._prepared(table), response)
        cells[response] = [
            None if a is None else b for a, b in zip(given, cells[response], strict=True)
        ]
        order = {name: place for place, name in enumerate(self.data.columns[j]["order"])}
        names = sorted(cells, key=lambda name: order.get(name, len(order)))
        return Table(self.data.domains[j], {name: cells[name] for name in names}, table.lines)

    def recognise(self, table: Table) -> str:
        """The one domain whose columns the table has, or among several the one with its name."""
        fitting = [n for i, n in enumerate(self.data.domains) if not self._lacking(table, i)]
        origins, stem = self.record.get("domains", {}), folded(Path(table.name).stem)
        named = [n for n in self.data.domains if stem in (folded(n), folded(origins.get(n, n)))]
        if len(found := named or fitting) == 1:
            return found[0]
        raise CourseError(
            f"{table.name} has the columns of {' and '.join(fitting) or 'no domain'}. "
            f"Say where it comes from with --from: {', '.join(self.data.domains)}."
        )

    def score(self, feed: TableFeed) -> dict[str, float]:
        sets = {MODEL: self._training_sets(feed, len(self.columns) - 1)[MODEL]}
        return {"rmse": self._scores(sets, feed, -1, feed.val)["rmse"][MODEL]}

    def evaluate(self, feed: TableFeed) -> dict[str, Scores]:
        """Each domain in turn as the target, the last one first."""
        return {
            f"others to {name}": self._scores(self._training_sets(feed, j), feed, j, feed.test)
            for j, name in reversed(list(enumerate(self.data.domains)))
        }

    def summary(self) -> dict[str, str]:
        trip = "beside the code" if self.carried else "through the hub, as a part of the record"
        return {"Hub": f"the response travels {trip}; always computed in float32"}

    def _training_sets(self, feed: TableFeed, j: int) -> dict[str, Tensor]:
        """The target's training rows, alone and with the other domains' added in three ways."""
        names, columns = self.data.domains, feed.columns[j]
        extra: dict[str, list[Tensor]] = {MODEL: [], ALONE: [], POOLED: [], RESCALED: []}
        for i, table in enumerate(feed.train):
            if i != j:
                extra[MODEL].append(encode(self.translate(table, names[j], names[i]), columns))
                extra[POOLED].append(encode(table, columns))
                own = {folded(c.name): c for c in feed.columns[i] if not c.levels}
                rescaled = [c if c.levels else own.get(folded(c.name), c) for c in columns]
                extra[RESCALED].append(encode(table, rescaled))
        target = encode(feed.train[j], columns)
        return {name: torch.cat([target, *rows]) for name, rows in extra.items()}

    def _scores(
        self, sets: dict[str, Tensor], feed: TableFeed, j: int, split: list[Table]
    ) -> Scores:
        val, test = (encode(part[j], feed.columns[j]) for part in (feed.val, split))
        return prediction_scores(sets, val, test, feed.binary, feed.columns[j][0].deviation[0])

    def _prepared(self, table: Table) -> Table:
        return with_response(table, self.settings.response, self.settings.threshold)

    def _lacking(self, table: Table, i: int) -> list[str]:
        return [column.name for column in self.columns[i][1:] if not table.find(column.name)]

    def _records(self, table: Table, i: int) -> Tensor:
        """A table of domain i in numbers, standardised by the statistics of training."""
        if lacking := self._lacking(table, i):
            raise CourseError(
                f"{table.name} lacks these columns of {self.data.domains[i]}: {', '.join(lacking)}."
            )
        table, response = self._prepared(table), self.columns[i][0]
        for column in self.columns[i]:
            if not column.levels:
                require_numbers(table, column.name)
        records = encode(table, self.columns[i])
        for cell, y in zip(cells_of(table, response.name), records[:, 0].tolist(), strict=True):
            if cell is not None and math.isnan(y):
                classes = " or ".join(map(as_text, response.levels))
                raise CourseError(
                    f"{table.name}: {response.name} is '{as_text(cell)}', not {classes}."
                )
        return records

    def _for_all(self, records: Tensor) -> Tensor:
        """The same rows as the input of all K networks, with zeros for gaps and padding."""
        K, _, slots = self.used.shape
        u = pad(records.nan_to_num(), (0, slots - records.shape[1]))
        return u.to(self.device).expand(K, -1, -1)
