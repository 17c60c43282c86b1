"""From a collection to the domains and splits that a run uses."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from course_lib.data.collection import BundledPicture, Collection, FilePicture, Picture, all_read
from course_lib.errors import CourseError, choose

SPLITS = ("train", "val", "test")
Scene = tuple[Picture, ...]  # pictures that must stay together: partners, or a picture alone


@dataclass
class Dataset:
    """Each split holds one list of pictures per domain. In aligned data the lists line up."""

    collection: Collection
    origins: dict[str, str]  # each domain's name, and what the source calls it
    aligned: bool
    train: list[list[Picture]]
    val: list[list[Picture]]  # watched during training
    test: list[list[Picture]]  # reported; the same as `val` if the data has one held-out split

    def fingerprint(self) -> str:
        """Equal for equal pictures in equal roles, wherever the files are."""
        parts = (self.train, self.val, self.test)
        digests = [[[picture.digest for picture in domain] for domain in part] for part in parts]
        return hashlib.sha256(repr(digests).encode()).hexdigest()

    def disjoint_train(self) -> list[list[Picture]]:
        """The training split with each bundled family in one domain only: no partner is seen."""
        count = len(self.train)
        return [
            [p for p in pictures if not isinstance(p, BundledPicture) or p.family % count == domain]
            for domain, pictures in enumerate(self.train)
        ]


def parse_domains(text: str | Sequence[str]) -> dict[str, str]:
    """Read "photo=B,monet=A" as {"photo": "B", "monet": "A"}, and "A,B" as keeping the names."""
    entries = text.split(",") if isinstance(text, str) else text
    pairs = [(entry.split("=")[0].strip(), entry.split("=")[-1].strip()) for entry in entries]
    for names in zip(*pairs, strict=True):
        if not all(names) or len({name.casefold() for name in names}) < len(names):
            raise CourseError(f"--domains {','.join(entries)} repeats a name or leaves one empty.")
    return dict(pairs)


def format_domains(origins: Mapping[str, str]) -> str:
    return ",".join(name if name == old else f"{name}={old}" for name, old in origins.items())


def make_dataset(
    collection: Collection, origins: Mapping[str, str] | None, count: int | None, paired: bool
) -> Dataset:
    """Pick `count` domains (any number if None), match partners if `paired`, and split."""
    found = collection.domains
    origins = origins or {name: name for name in found}
    origins = {name: choose("domain", origin, found) for name, origin in origins.items()}
    if count is not None and len(origins) != count:
        raise CourseError(
            f"This method needs {count} domains, not {len(origins)}. "
            f"Pick them with --domains from: {', '.join(found)}."
        )
    domains = {name: found[origin] for name, origin in origins.items()}
    files = (p for pictures in domains.values() for p in pictures if isinstance(p, FilePicture))
    list(all_read(file.short_side for file in files))  # from the headers, before any slow work
    aligned = paired or collection.aligned
    if aligned:
        scenes = _split(_match(domains), "pairs")
        parts = [[list(column) for column in zip(*part, strict=True)] for part in scenes]
    else:
        alone = [_split([(p,) for p in domains[name]], f"pictures in {name}") for name in domains]
        parts = [[[p for (p,) in splits[index]] for splits in alone] for index in range(3)]
    return Dataset(collection, origins, aligned, *parts)


def _match(domains: Mapping[str, list[Picture]]) -> list[Scene]:
    tables: dict[str, dict[tuple[str, str], Picture]] = {name: {} for name in domains}
    for name, pictures in domains.items():
        for picture in pictures:
            twin = tables[name].setdefault((picture.split, picture.key), picture)
            if twin is not picture:
                raise CourseError(f"{twin.name} and {picture.name} would share one partner.")
    everything = {key: picture for table in tables.values() for key, picture in table.items()}
    for name, table in tables.items():
        if lonely := [picture for key, picture in everything.items() if key not in table]:
            more = f" (nor have {len(lonely) - 1} others)" if len(lonely) > 1 else ""
            raise CourseError(
                f"{lonely[0].name} has no partner of the same name in {name}{more}. "
                "This method needs pairs; cyclegan does not."
            )
    return [tuple(table[key] for table in tables.values()) for key in everything]


def _split(scenes: list[Scene], what: str) -> tuple[list[Scene], list[Scene], list[Scene]]:
    def content(scene: Scene) -> str:
        return hashlib.sha256("".join(sorted(p.digest for p in scene)).encode()).hexdigest()

    if not isinstance(scenes[0][0], BundledPicture):
        scenes = sorted(scenes, key=content)  # so that renaming files changes nothing
    train, val, test = ([s for s in scenes if s[0].split == split] for split in SPLITS)
    if not val and not test:
        # Copies of one file have one digest, so they fall on the same side.
        distinct = sorted(set(map(content, train)))
        if len(distinct) < 2:
            raise CourseError(f"At least two different {what} are needed: one is held out.")
        last = distinct[max(1, round(len(distinct) / 10)) - 1]
        val = [scene for scene in train if content(scene) <= last]
        train = [scene for scene in train if content(scene) > last]
    if not train:
        raise CourseError(f"All {what} are in val or test folders. Give that folder itself.")
    return train, val or test, test or val
