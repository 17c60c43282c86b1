"""The data sets that come with the library, by name."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from course_lib.data import emoji
from course_lib.data.collection import ArrayPicture, Collection, Picture
from course_lib.data.faces.pictures import collection as faces
from course_lib.data.mri.pictures import collection as mri
from course_lib.errors import CourseError

TABLES = "tables"


class BundledSet(NamedTuple):
    about: str
    open: Callable[[], Collection]


def _emoji() -> Collection:
    domains: dict[str, list[Picture]] = {
        style: [
            ArrayPicture(concept.name, concept.code, concept.split, concept.family, pixels)
            for concept, pixels in zip(emoji.concepts(), emoji.pixels(style), strict=True)
        ]
        for style in emoji.DOMAINS
    }
    domains["smileys"] = [
        replace(domains[style][row], key=f"{style} {concept.code}")
        for row, concept in enumerate(emoji.concepts())
        if emoji.is_smiley(concept)
        for style in emoji.COLOURED
    ]
    return Collection("the bundled emoji", domains, aligned=True)


def _no_pictures() -> Collection:
    raise CourseError(f"'{TABLES}' holds tables, for radialgan. This method needs pictures.")


BUNDLED = {
    "emoji": BundledSet(f"the same concepts at 64 px in {', '.join(emoji.DOMAINS)}", _emoji),
    "faces": BundledSet("cartoon portraits drawn at any size from ten known factors", faces),
    "mri": BundledSet("simulated brain slices at 128 px in t1, t2, flair, t1-gd", mri),
    TABLES: BundledSet("invented patients, in other columns at each of four sites", _no_pictures),
}
