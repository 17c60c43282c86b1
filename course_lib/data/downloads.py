"""The standard data sets, downloaded by name once and then kept in the user's cache folder."""

import zipfile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from course_lib.errors import CourseError, choose

# As in the CycleGAN authors' download script. The checksums make up for plain HTTP.
ADDRESS = "http://efrosgans.eecs.berkeley.edu/cyclegan/datasets"
FOLDERS = ("trainA", "trainB", "testA", "testB")  # anything else in an archive is left out


class DownloadFailed(CourseError):
    """A set could not be fetched, or is not the published one."""


class Download(NamedTuple):
    about: str
    size: int  # in bytes
    sha256: str


# Sizes and checksums are from TensorFlow Datasets' url_checksums/cycle_gan.txt.
DOWNLOADS = {
    "facades": Download(
        "pairs of a facade's photo (A) and label map (B)",
        35_135_868,
        "9a31ebf3a31b9b5cd195dd5bf62e9308e00cb94604d1019e3889ac84248695c0",
    ),
    "monet2photo": Download(
        "Monet's paintings (A) and photos of landscapes (B)",
        305_231_073,
        "88f91b00fc228f97c9411fbf1880ec1d119c98f1722e4cfcfaa2fb35fac05b04",
    ),
    "horse2zebra": Download(
        "photos of horses (A) and of zebras (B)",
        116_867_962,
        "a74d9d392eecca9966b51287a76ca126af473d9de4f3e8fc0e9cda08fa1730a1",
    ),
    "maps": Download(
        "pairs of an aerial photo (A) and a street map (B)",
        1_476_754_427,
        "639534f69dbf9f36bef8d6292a7698006361221f83f0285d7c9ca78afe6e8a9e",
    ),
}


def download(name: str) -> Path:
    """The folder of a standard set. Only the first call needs the network."""
    import pooch
    from filelock import FileLock

    name = choose("download", name, DOWNLOADS)
    cache = Path(pooch.os_cache("course-lib"))
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / f".{name}.lock"):
        if not (cache / name).is_dir():
            # The folder appears in one step, so a set that is there is whole.
            with TemporaryDirectory(dir=cache, prefix=f".{name}-") as draft:
                _unpack(_retrieve(name, Path(draft)), Path(draft, name))
                Path(draft, name).rename(cache / name)
    return cache / name


def _retrieve(name: str, folder: Path) -> Path:
    import pooch

    address, file = f"{ADDRESS}/{name}.zip", f"{name}.zip"
    downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=2**20, timeout=30)
    try:
        pooch.retrieve(address, f"sha256:{DOWNLOADS[name].sha256}", file, folder, None, downloader)
    except (OSError, ValueError) as error:  # the network's errors, and pooch's for a checksum
        reason = type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        raise DownloadFailed(
            f"The download of {name} from {address} failed ({reason}). Try again later, or use "
            "the bundled set 'emoji', which needs no download."
        ) from error
    return folder / file


def _unpack(archive: Path, target: Path) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            path = PurePosixPath(member.filename)
            if path.parent.name in FOLDERS and not member.is_dir():
                (target / path.parent.name).mkdir(parents=True, exist_ok=True)
                (target / path.parent.name / path.name).write_bytes(zipped.read(member))
