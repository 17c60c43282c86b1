"""How to retrain each shipped checkpoint on a GPU. Its file records the command that made it."""

from typing import NamedTuple

from tools.recipes import Recipe


class Checkpoint(NamedTuple):
    about: str
    recipe: Recipe
    error: tuple[str, str]  # a task and a metric of `evaluate`; the lower candidate is kept
    credit: str
    compared: str = ""  # checkpoints that share this name see equally many pictures


EMOJI = "Fluent Emoji, Microsoft (MIT)"

# Recipes start from the paper presets, which never change, so a recorded command stays true.
PIX2PIX = dict(lr=5e-4, beta2=0.99, width=32, smooth=True, dropout=0.2) | dict(
    objective="hinge", critic_norm="spectral", critic_width=48, critic_rate=2
)
CYCLEGAN = dict(lr=5e-4, beta2=0.99, zoom=1, smooth=True, augment="shift")
STYLE = dict(steps=20_000, size=64, capacity=2048, max_width=96, latent=64)
OT = Recipe("ot-cyclegan", ("mri",), "t2", preset="cpu").but(steps=2000)
COLLAGAN = Recipe("collagan", ("mri",), "t1,t2,flair,t1-gd", preset="cpu")
DISCOGAN = Recipe("discogan", ("faces",), "left=facing-left,right=not-facing-left", preset="cpu")
STARGAN = Recipe("stargan", ("faces",), "smiling,long-hair,fair-hair,wide-face", preset="cpu")
STARGAN2 = Recipe("stargan2", ("faces",), "short=not-long-hair,long=long-hair", preset="cpu")
MRI = "simulated from the ICBM152 2009 template, McGill University"


def _faces(method: str, title: str) -> Checkpoint:
    return Checkpoint(
        f"{title}: new cartoon portraits, at 64 px",
        Recipe(method, ("faces",), "all", STYLE, preset="gpu"),
        ("samples", "frechet_distance"),
        "the bundled faces",
        compared="faces",
    )


CHECKPOINTS = {
    "stylegan-faces": _faces("stylegan", "StyleGAN"),
    "stylegan2-faces": _faces("stylegan2", "StyleGAN2"),
    "sni-faces": _faces("sni", "Structured Noise Injection"),
    "diagonal-gan-faces": _faces("diagonal-gan", "Diagonal GAN"),
    "stylegan2-emoji": Checkpoint(
        "StyleGAN2: new smileys, at 64 px",
        Recipe("stylegan2", ("emoji",), "smileys", STYLE, preset="gpu").but(steps=10_000),
        ("samples", "frechet_distance"),
        f"{EMOJI}; Noto Emoji, Google (Apache-2.0); Twemoji, Twitter and contributors (CC BY 4.0)",
    ),
    "pix2pix-emoji": Checkpoint(
        "sketches of emoji, bare or with dabs of colour, to shaded pictures, at 64 px",
        Recipe("pix2pix", ("emoji",), "sketch,3d", PIX2PIX)
        .but(steps=15_000, batch=4, ema=2000, size=64, zoom=1, depth=5, max_width=96)
        .but(
            lr=1e-3, beta1=0.7, decay=0.8, dropout=0.1, orthogonal=True, norm=False, critic_width=24
        )
        .but(l1=50, edges=40, warm_up=0.45, warp=0.1, hints=60),
        ("sketch to 3d", "style_distance"),
        EMOJI,
    ),
    "pix2pix-facades": Checkpoint(
        "label maps to photos of facades, at 128 px",
        Recipe("pix2pix", ("facades",), "labels=B,photo=A", PIX2PIX)
        .but(steps=16_000, batch=16, ema=4000, size=128, depth=6, max_width=88)
        .but(lr=8e-4, l1=5, dropout=0.1, augment="shift,cutout"),
        ("labels to photo", "style_distance"),
        "CMP Facade Database, Tyleček and Šára 2013, as prepared by Isola et al. 2017",
    ),
    "cyclegan-emoji": Checkpoint(
        "flat emoji to 3d and back, learned without pairs, at 64 px",
        Recipe("cyclegan", ("emoji",), "flat,3d", CYCLEGAN)
        .but(steps=6000, batch=16, ema=6000, size=64, width=16, blocks=4, shortcut=2)
        .but(cycle=4, identity=0, critic_norm="spectral", critic_halvings=2, critic_rate=2)
        .but(norm=False, flip=False),  # the 3d style is lit from one side
        ("flat to 3d", "l1"),
        EMOJI,
    ),
    "cyclegan-monet": Checkpoint(
        "photos to Monet paintings and back, at 256 px",
        Recipe("cyclegan", ("monet2photo",), "photo=B,monet=A", CYCLEGAN)
        .but(steps=14_000, batch=6, ema=2000, crop=128, width=24, blocks=3, shortcut=8)
        .but(norm=False, cycle=5, identity=0, critic_width=48),
        ("photo to monet", "style_distance"),
        "monet2photo, Zhu et al. 2017",
    ),
    "cyclegan-outline": Checkpoint(
        "3d emoji to outlines and back, with the colours hidden in between, at 64 px",
        Recipe("cyclegan", ("emoji",), "3d,outline", CYCLEGAN)
        .but(steps=6000, batch=4, ema=1000, size=64, flip=False, width=16, blocks=3)
        .but(identity=0, critic_width=32, critic_halvings=2),
        ("3d to outline", "style_distance"),
        EMOJI,
    ),
    "discogan-faces": Checkpoint(
        "cartoon faces turned from left to right and back, at 64 px",
        DISCOGAN.but(steps=19_000),
        ("left to right", "frechet_distance"),
        "the bundled faces",
    ),
    "ot-cyclegan-mri": Checkpoint(
        "simulated T2 scans from a quarter of their k-space, at 128 px",
        OT,
        ("measured to clean", "l1"),
        MRI,
    ),
    "radialgan-tables": Checkpoint(
        "invented patients' records, from one site's columns to another's",
        Recipe("radialgan", ("tables",), "north,south,east,clinic", preset="cpu"),
        ("others to clinic", "rmse"),
        "the bundled tables",
    ),
    "stargan-faces": Checkpoint(
        "a cartoon face's smile, hair and width, changed by label, at 64 px",
        STARGAN.but(steps=10_000, batch=32, width=24, max_width=80, orthogonal=True),
        ("to long-hair", "frechet_distance"),
        "the bundled faces",
    ),
    "stargan2-faces": Checkpoint(
        "a cartoon face with short or long hair, in a reference's style, at 64 px",
        STARGAN2.but(steps=10_000),
        ("to long", "frechet_distance"),
        "the bundled faces",
    ),
    "collagan-mri": Checkpoint(
        "a missing contrast of a simulated scan from any of the other three, at 128 px",
        COLLAGAN,
        ("flair from the others", "l1"),
        MRI,
    ),
    "adain": Checkpoint(
        "the decoder of `stylize`: any photo in the style of any picture",
        Recipe(
            "adain", ("photos-and-paintings",), "content,style", preset="gpu", needs_vgg=True
        ).but(steps=7000, style=50, pixel=25),
        ("alpha 1", "style_loss"),
        "monet2photo, Zhu et al. 2017, and public-domain paintings as scanned for GCompris",
    ),
}
