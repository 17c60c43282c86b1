"""From whatever a picture file holds to 8-bit sRGB, laid on white."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image, ImageCms

from course_lib.errors import CourseError

BITS_PER_SAMPLE, PHOTOMETRIC, WHITE_IS_ZERO = 258, 262, 0  # in a TIFF
SPACES = {"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK", "LAB": "LAB"}  # any other mode is RGB


def to_srgb(picture: Image.Image) -> Image.Image:
    profile = picture.info.get("icc_profile")
    if picture.mode.startswith(("I", "F")):
        picture = _to_eight_bits(picture)
    alpha = picture.convert("RGBA").getchannel("A") if picture.has_transparency_data else None
    picture.info.pop("transparency", None)  # the rest stays: some decoders still need it
    picture = _through_profile(picture, profile) or picture.convert("RGB")
    if alpha is not None:
        picture = Image.composite(picture, Image.new("RGB", picture.size, "white"), alpha)
    picture.info.clear()
    return picture


def _through_profile(picture: Image.Image, profile: bytes | None) -> Image.Image | None:
    """Like a browser, ignore a profile that is damaged or is meant for another kind of picture."""
    if profile:
        with suppress(OSError, ValueError, ImageCms.PyCMSError):
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            mode = SPACES.get(picture.mode, "RGB")
            if source.profile.xcolor_space.strip() == ("GRAY" if mode == "L" else mode):
                same = picture if picture.mode == mode else picture.convert(mode)
                srgb = ImageCms.createProfile("sRGB")
                return ImageCms.buildTransform(source, srgb, mode, "RGB").apply(same)
    return None


def _to_eight_bits(picture: Image.Image) -> Image.Image:
    """Scale deep greys, which Pillow's conversion would clip. Their range is never guessed."""
    values, tags = np.asarray(picture), getattr(picture, "tag_v2", {})
    (bits, *_), low, high = tags.get(BITS_PER_SAMPLE, (16,)), values.min(), values.max()
    white = 1 if picture.mode == "F" else 2 ** min(bits, 16) - 1
    # Twelve bits stored as sixteen would be all but black. Multiples of 257 were once 8 bits.
    faint = white == 65535 and high < 4096 and (values % 257).any()
    if faint or not -0.002 * white <= low <= high <= 1.002 * white:
        raise CourseError(
            f"its values run from {low:g} to {high:g}, where 0 is black and {white} is white. "
            "Scale them to that range, or save it with 8 bits."
        )
    grey = (values * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8)
    if tags.get(PHOTOMETRIC) == WHITE_IS_ZERO:
        grey = 255 - grey
    if "transparency" in picture.info:
        grey[values == picture.info["transparency"]] = 255
    return Image.fromarray(grey)
