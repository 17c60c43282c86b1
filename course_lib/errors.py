"""What the library raises for a user's mistake."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

MOST_NAMED = 20
# Torch reports a failed allocation as a RuntimeError, in other words on each device.
OUT_OF_MEMORY = re.compile(
    r"out of memory|allocate memory|not enough memory|bad_alloc"
    r"|could not create a primitive$"  # a CPU convolution; an unsupported one says more
)


class CourseError(ValueError):
    """Something that the user can put right. The message names the cause."""


class UnknownName(CourseError):
    """A name that is not among the choices."""


def folded(text: str) -> str:
    """One spelling for every letter case, and for accents as macOS stores them."""
    return unicodedata.normalize("NFKC", text).casefold()


def choose(kind: str, name: str, known: Iterable[str]) -> str:
    """Return the known spelling of `name`, whatever its letter case, or list what is known."""
    known = list(known)
    for candidate in known:
        if folded(candidate) == folded(name.strip()):
            return candidate
    raise UnknownName(f"Unknown {kind} '{name}'. Choose from: {', '.join(known)}.")


def listed(faults: Sequence[str]) -> str:
    """A line for each fault, up to a screenful."""
    more = [f"And {len(faults) - MOST_NAMED} more."] * (len(faults) > MOST_NAMED)
    return "\n".join([*faults[:MOST_NAMED], *more])


@contextmanager
def needing_memory(advice: str) -> Iterator[None]:
    """Turn running out of memory, on any device, into a message that ends with `advice`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not OUT_OF_MEMORY.search(str(error)):
            raise
        raise CourseError(f"Out of memory. {advice}") from error
