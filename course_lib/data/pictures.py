"""Picture files to tensors and back."""

import io
import os
import warnings
from collections.abc import Container, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from PIL.Image import Transpose
from torch import Tensor

from course_lib.data.colours import to_srgb
from course_lib.errors import CourseError
from course_lib.files import write_atomically

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff"}
SUFFIXES |= {".heic", ".heif"}
MOST_PIXELS = 150_000_000
ORIENTATION = 0x0112  # in EXIF, where 2 to 8 name the turns that set a picture upright
SIDEWAYS = Transpose.TRANSPOSE, Transpose.ROTATE_270, Transpose.TRANSVERSE, Transpose.ROTATE_90
TURNS = Transpose.FLIP_LEFT_RIGHT, Transpose.ROTATE_180, Transpose.FLIP_TOP_BOTTOM, *SIDEWAYS

PathLike = str | os.PathLike[str]

# Pillow warns from 89 megapixels, which a phone's photo exceeds. The limit above stands instead.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class BadPicture(CourseError):
    """A file that cannot be read as a picture. The message names it."""


def read_image(path: PathLike) -> Tensor:
    """Read a picture file as float `(3, H, W)` in [-1, 1]: upright, sRGB, laid on white."""
    return to_tensor(open_picture(Path(path).expanduser()))


def write_image(x: Tensor, path: PathLike) -> None:
    """Write `(3, H, W)` in [-1, 1] in the format that the file's extension names."""
    save_picture(to_picture(x), Path(path).expanduser())


def as_paths(given: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    """One path or several, as text."""
    several = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(os.path.expanduser(path) for path in several)  # noqa: PTH111 (Path drops "./")


def as_batch(x: Tensor) -> Tensor:
    """A picture or a batch of them, as float32 `(M, 3, H, W)` in [-1, 1]."""
    if x.ndim not in (3, 4) or x.shape[-3] != 3 or not x.is_floating_point() or not x.numel():
        raise CourseError(
            f"Expected floats, (3, H, W) or (M, 3, H, W), not {x.dtype} {tuple(x.shape)}."
        )
    return x.reshape(-1, *x.shape[-3:]).float().clamp(-1, 1)


def to_tensor(picture: Image.Image) -> Tensor:
    return from_bytes(torch.from_numpy(np.array(picture)).permute(2, 0, 1).contiguous())


def from_bytes(pixels: Tensor) -> Tensor:
    """Map 0..255 to [-1, 1]."""
    return pixels.float().div_(127.5).sub_(1)


def to_picture(x: Tensor) -> Image.Image:
    if x.ndim != 3 or len(x) != 3:
        raise CourseError(f"A picture has the shape (3, H, W), not {tuple(x.shape)}.")
    pixels = x.detach().float().add(1).mul_(127.5).round_().clamp_(0, 255).byte()
    return Image.fromarray(pixels.permute(1, 2, 0).cpu().numpy())


def save_picture(picture: Image.Image, path: Path, **options: object) -> None:
    kind = Image.registered_extensions().get(path.suffix.lower())
    if kind not in Image.SAVE:
        raise CourseError(f"{path} does not end in a picture's extension, such as .png or .jpg.")
    encoded = io.BytesIO()
    picture.save(encoded, kind, **({"quality": 95} if kind in ("JPEG", "WEBP") else {}), **options)
    write_atomically(path, encoded.getvalue())


def open_picture(path: Path, enough: int | None = None) -> Image.Image:
    """Decode a file to RGB. A JPEG may come back smaller, with at least `enough` pixels a side."""
    with _opened(path) as file:
        if enough:
            file.draft(None, (enough, enough))
        file.load()
        turn, picture = _turn(file), to_srgb(file)
    return picture if turn is None else picture.transpose(turn)


def picture_size(path: Path) -> tuple[int, int]:
    """Width and height when upright, from the file's header."""
    with _opened(path) as file:
        return (file.height, file.width) if _turn(file) in SIDEWAYS else file.size


def fit(picture: Image.Image, short_side: int) -> Image.Image:
    """Resize, keeping the proportions."""
    scale = short_side / min(picture.size)
    size = round(picture.width * scale), round(picture.height * scale)
    return picture.resize(size, Image.Resampling.BICUBIC)


def square(picture: Image.Image, side: int) -> Image.Image:
    """The largest centred square, resized."""
    return ImageOps.fit(picture, (side, side), Image.Resampling.BICUBIC)


def find_pictures(folder: Path) -> list[Path]:
    return find_files(folder, SUFFIXES)


def find_files(folder: Path, suffixes: Container[str]) -> list[Path]:
    """Every one at any depth, in a fixed order, less hidden files and archivers' litter."""
    found, visited = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())  # a link may lead back up
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX"))
            and Path(parent, name).resolve() not in visited
        ]
        paths = (Path(parent, name) for name in files if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() in suffixes]
    return sorted(found)


def _turn(file: Image.Image) -> Transpose | None:
    if file.format != "TIFF":  # which Pillow turns itself
        with suppress(Exception):  # no orientation, or damaged notes, which spoil no pixel
            # A PNG's own `getexif` would decode the whole picture.
            return dict(enumerate(TURNS, 2))[Image.Image.getexif(file)[ORIENTATION]]
    return None


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = f"it has more than {MOST_PIXELS // 10**6} megapixels. Scale it down."
    try:
        with path.open("rb") as stream:
            if stream.read(8).endswith(b"ftyp"):  # an iPhone's HEIC is often called .jpg
                from pillow_heif import register_heif_opener

                register_heif_opener()
            with closing(Image.open(stream)) as file:
                if file.width * file.height > MOST_PIXELS:
                    raise CourseError(too_large)
                yield file
    except (MemoryError, ImportError):
        raise
    except Image.DecompressionBombError:
        raise BadPicture(f"{path} cannot be used: {too_large}") from None
    except CourseError as error:
        raise BadPicture(f"{path} cannot be used: {error}") from None
    except FileNotFoundError:
        raise BadPicture(f"{path} does not exist.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise BadPicture(f"{path} cannot be opened ({error.strerror}).") from None
    except Image.UnidentifiedImageError:
        raise BadPicture(f"{path} is damaged or is not a picture.") from None
    except Exception as error:  # each decoder fails in a way of its own
        raise BadPicture(f"{path} is damaged ({' '.join(str(error).split())}).") from error
