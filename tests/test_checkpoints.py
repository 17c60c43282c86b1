"""The shipped models: their records, and their quality on data that they never saw."""

from pathlib import Path

import pytest
import torch
from PIL import ImageFilter

import course_lib
from course_lib.data import faces
from course_lib.data.faces.factors import labels
from course_lib.data.pictures import open_picture, square, to_picture, to_tensor
from course_lib.data.samples import PAINTINGS, PHOTOS, sample_path
from course_lib.metrics.paired import l1, psnr, ssim
from course_lib.metrics.perceptual import deep_features, features, style_of
from course_lib.metrics.probe import CLEAN, read_factors, redraw_error
from course_lib.metrics.recognition import faces_recognised
from course_lib.ops import frechet_distance
from course_lib.ops.hints import dabbed
from course_lib.training.checkpoints import read_record, read_tensors, shipped_checkpoints

DATA = Path(__file__).parents[2] / "shared" / "data"
FACES = ["stylegan-faces", "stylegan2-faces", "sni-faces", "diagonal-gan-faces"]
needs_data = pytest.mark.skipif(not DATA.exists(), reason="facades and monet2photo are not here")


def held_out(model, data, most, **changes):
    settings = model.settings.with_changes(changes)
    feed = model.feed([str(data)], model.record["domains"], settings, model.device)
    return feed.squares(feed.data.test, most)


@pytest.mark.parametrize("name", shipped_checkpoints())
def test_a_checkpoint_is_a_finished_run_that_says_how_it_was_made(name):
    path = shipped_checkpoints()[name]
    record = read_record(path)
    assert record["step"] == record["settings"]["steps"]
    assert record["command"].startswith("course-lib train") and " /" not in record["command"]
    assert all(record[key] for key in ("data", "hardware", "seconds", "scores", "credit"))
    assert {x.dtype for x in read_tensors(path).values()} == {torch.float16}


@pytest.mark.parametrize("name", ["pix2pix-emoji", "cyclegan-emoji"])
def test_emoji_models_reproduce_their_recorded_error_and_beat_copying(name):
    model = course_lib.load(name, "cpu")
    x, truth = held_out(model, "emoji", 500)
    error = l1(model.translate(x), truth).mean().item()
    assert error == pytest.approx(
        next(iter(model.record["scores"].values()))["l1"]["model"], rel=0.01
    )
    assert error < l1(x, truth).mean()


@needs_data
def test_monet_closes_the_style_distance_and_keeps_the_scene():
    model = course_lib.load("cyclegan-monet", "cpu")
    photos, paintings = held_out(model, DATA / "monet2photo", 30)
    painted, target = model.translate(photos), features(paintings)
    assert features(painted).style_distance(target) < 0.6 * features(photos).style_distance(target)
    assert ssim(painted, photos).mean() > 2 * ssim(painted, photos.roll(1, 0)).mean()


@needs_data
def test_facades_follow_the_labels_and_are_nearer_to_photos_than_blurred_ones():
    model = course_lib.load("pix2pix-facades", "cpu")
    maps, photos = held_out(model, DATA / "facades", 100)
    large = held_out(model, DATA / "facades", 100, size=256)[1]
    blurred = torch.stack(
        [to_tensor(to_picture(x).filter(ImageFilter.GaussianBlur(3))) for x in large]
    )
    output, target = model.translate(maps), features(photos)
    distances = [features(x).style_distance(target) for x in (output, blurred)]
    print(f"style distance: model {distances[0]:.1f}, blurred photos {distances[1]:.1f}")
    assert distances[0] <= distances[1] / 2
    assert ssim(output, photos).mean() > 2 * ssim(output, photos.roll(1, 0)).mean()


def decoder_scores(photos, paintings):
    """At 256 px: the decibels at alpha 0, and the share of the style loss that alpha 1 removes."""
    photos, paintings = (
        torch.stack([to_tensor(square(open_picture(path), 256)) for path in paths])
        for paths in (photos, paintings)
    )
    model = course_lib.load("adain", "cpu")
    painted = torch.stack(list(map(model.stylize, photos, paintings)))
    goal = style_of(paintings)
    after, before = ((style_of(x) - goal).square().mean() for x in (painted, photos))
    decibels = psnr(model.stylize(photos, paintings[0], alpha=0), photos).mean().item()
    print(f"{decibels:.1f} dB at alpha 0; {1 - after / before:.1%} of the style loss removed")
    assert ssim(painted, photos).mean() > 2 * ssim(painted, photos.roll(1, 0)).mean()
    return decibels, 1 - after / before


@needs_data
def test_the_decoder_rebuilds_and_restyles_held_out_pictures():
    photos, paintings = (sorted((DATA / "monet2photo" / n).iterdir()) for n in ("testB", "testA"))
    decibels, removed = decoder_scores(photos[:30], paintings)
    assert decibels >= 20 and removed >= 0.8


def test_the_decoder_on_the_bundled_van_goghs():
    decibels, removed = decoder_scores(map(sample_path, PHOTOS[:6]), map(sample_path, PAINTINGS))
    assert decibels >= 20 and removed >= 0.65  # bolder than most of what it was trained on


def test_the_models_of_faces_saw_equally_many_pictures():
    models = [course_lib.load(name, "cpu") for name in FACES]
    assert len({sum(map(m.batch_size, range(m.settings.steps))) for m in models}) == 1


@pytest.mark.parametrize("name", FACES)
def test_sampled_faces_are_near_real_ones_and_cover_the_factors(name):
    model = course_lib.load(name, "cpu")
    x = model.sample(500)
    errors, factors = redraw_error(x), read_factors(x)
    low, high = factors.quantile(torch.tensor([0.025, 0.975]), dim=0)
    spans = dict(zip(faces.FACTORS, ((high - low) / 1.9).tolist(), strict=True))  # 1 if uniform
    print(name, f"{(errors < CLEAN).float().mean():.0%} under CLEAN, median {errors.median():.2f}")
    print({factor: round(span, 2) for factor, span in spans.items()})
    assert spans.pop("smile") > 0.6 and min(spans.values()) > 0.85
    assert errors.median() < 0.25  # a blend of two faces scores 0.3
    real = faces.draw(faces.random_factors(100, seed=1))
    untrained = model.record["scores"]["samples"]["frechet_distance"]["untrained"]
    assert frechet_distance(deep_features(x[:100]), deep_features(real)) < untrained / 10


def test_stargans_targets_are_recognised_by_the_probe():
    model = course_lib.load("stargan-faces", "cpu")
    factors = faces.random_factors(96, seed=2)
    x, has = faces.draw(factors), labels(factors)
    for name in model.data.domains:
        assert faces_recognised(model.translate(x[~has[name]], name), name) >= 0.9


def test_dabs_of_colour_steer_the_emoji_model():
    model = course_lib.load("pix2pix-emoji", "cpu")
    x, truth = held_out(model, "emoji", 150)
    torch.manual_seed(0)
    hinted, bare = (l1(model.translate(z), truth).mean() for z in (dabbed(x, truth, 30), x))
    assert hinted < 0.6 * bare


def test_stargan2_takes_colours_from_the_reference_and_pose_from_the_source():
    model = course_lib.load("stargan2-faces", "cpu")
    factors = faces.random_factors(128, seed=2)
    long = labels(factors)["long-hair"]
    source, reference = factors[~long][:48], factors[long][:48]
    output = read_factors(
        model.translate(faces.draw(source), "long", reference=faces.draw(reference))
    )
    for parent, names in (
        (source, ("yaw", "tilt", "width")),
        (reference, ("hair_colour", "background")),
    ):
        for column in map(faces.FACTORS.index, names):
            assert torch.corrcoef(torch.stack([output[:, column], parent[:, column]]))[0, 1] > 0.8


def test_reconstruction_beats_zero_filling_by_two_decibels():
    model = course_lib.load("ot-cyclegan-mri", "cpu")
    y, x = held_out(model, "mri", 24)
    assert psnr(model.translate(y), x).mean() >= psnr(y, x).mean() + 2
