from collections import Counter, defaultdict

import numpy as np
import pytest

from course_lib.data import emoji
from course_lib.data.bundled import BUNDLED
from course_lib.data.emoji import DOMAINS, FOLDER, STYLES, concepts, pixels
from tools.bundle.sketches import traced


def rows(split):
    return [i for i, concept in enumerate(concepts()) if concept.split == split]


def named(name):
    return next(concept for concept in concepts() if concept.name == name)


def unit_rows(pictures):
    flat = pictures.reshape(len(pictures), -1).astype(np.float32)
    flat -= flat.mean(1, keepdims=True)
    return flat / np.linalg.norm(flat, axis=1, keepdims=True)


def edges(style):
    down, across = np.gradient(pixels(style)[rows("test")].astype(np.float32), axis=(1, 2))
    return (down**2 + across**2).sum(-1) ** 0.25


def test_concepts_are_distinct():
    assert 1400 < len(concepts()) < 1600
    assert len({c.code for c in concepts()}) == len({c.name for c in concepts()}) == len(concepts())
    assert named("woman astronaut")[:3] == ("1f469-200d-1f680", "woman astronaut", "People & Body")


@pytest.mark.parametrize("style", DOMAINS)
def test_every_concept_has_a_picture_on_white(style):
    tiles = pixels(style)
    assert tiles.shape == (len(concepts()), 64, 64, 3)
    assert tiles.dtype == np.uint8
    assert np.median(tiles[:, 0, 0]) >= 254
    assert tiles.min(axis=(1, 2, 3)).max() < 240


def test_a_sketch_is_the_tracing_of_its_3d_picture():
    square = np.full((64, 64, 3), 255, np.uint8)
    square[16:48, 16:48, 2] = 0
    assert np.flatnonzero(traced(square)[32] < 128).tolist() == [15, 16, 47, 48]
    square[24:40, 24:40] = 60
    assert not traced(square)[24:40, 24:40].any()
    assert (traced(pixels("3d")[700]) != pixels("sketch")[700, ..., 0]).mean() < 0.01


def test_outline_is_black_and_white_with_soft_edges():
    tiles = pixels("outline")
    assert (tiles == tiles[..., :1]).all()
    assert 0.05 < ((tiles > 20) & (tiles < 235)).mean() < 0.3


@pytest.mark.parametrize("style", ["3d", "outline"])
def test_fluent_styles_agree_best_without_a_shift(style):
    flat, other = unit_rows(edges("flat")), edges(style)
    shifts = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1)]
    best = max(shifts, key=lambda shift: (flat * unit_rows(np.roll(other, shift, (1, 2)))).sum())
    assert best == (0, 0)


@pytest.mark.parametrize("style", STYLES[1:])
def test_a_row_is_the_same_concept_in_every_style(style):
    similarity = unit_rows(pixels("flat")[:300]) @ unit_rows(pixels(style)[:300]).T
    beaten_by = (similarity > similarity.diagonal()[:, None]).mean(1)
    assert np.median(beaten_by) < 0.1  # 0.5 if the rows were shuffled


@pytest.mark.parametrize(("split", "share"), [("train", 0.8), ("val", 0.1), ("test", 0.1)])
def test_split_sizes(split, share):
    assert len(rows(split)) / len(concepts()) == pytest.approx(share, abs=0.015)


def test_no_family_crosses_a_split():
    splits = defaultdict(set)
    for concept in concepts():
        splits[concept.family].add(concept.split)
    assert all(len(found) == 1 for found in splits.values())


@pytest.mark.parametrize(
    "names",
    [
        ("astronaut", "man astronaut", "woman astronaut"),
        ("person surfing", "man surfing", "woman surfing"),
        ("pregnant man", "pregnant woman"),
        ("one oclock", "seven thirty"),
        ("red heart", "blue heart"),
        ("leftwards hand", "rightwards hand"),
    ],
)
def test_variants_share_a_family(names):
    assert len({named(name).family for name in names}) == 1


@pytest.mark.parametrize("parts", [2, 3, 5])
def test_family_remainders_cut_training_into_similar_parts(parts):
    training = [concepts()[i] for i in rows("train")]
    whole = Counter(concept.group for concept in training)
    for remainder in range(parts):
        part = Counter(c.group for c in training if c.family % parts == remainder)
        assert part.total() == pytest.approx(whole.total() / parts, rel=0.05)
        for group, count in whole.items():
            assert part[group] / part.total() == pytest.approx(count / whole.total(), abs=0.02)


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_a_split_opens_with_varied_concepts(split):
    first = [concepts()[i] for i in rows(split)[:12]]
    assert len({concept.family for concept in first}) == 12
    assert len({concept.group for concept in first}) >= 4


def test_unknown_style_lists_the_styles():
    with pytest.raises(ValueError, match="flat, 3d, outline, noto, twemoji"):
        pixels("apple")


def test_size_on_disk():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 7_000_000


def test_the_smileys_are_the_same_as_an_array_and_as_a_domain():
    domain = BUNDLED["emoji"].open().domains["smileys"]
    for split in ("train", "val", "test"):
        pictures = [picture for picture in domain if picture.split == split]
        assert sorted(map(bytes, emoji.smileys(split))) == sorted(p.content() for p in pictures)
    assert len(domain) == 408 and {p.key.split()[0] for p in domain[:4]} == set(emoji.COLOURED)
