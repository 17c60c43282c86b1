"""What the labs stand on: runs that survive a disconnect, uploads, and controls for a model."""

from course_lib.labs.lab import Lab
from course_lib.labs.pictures import held_out, read_pictures

__all__ = ["Lab", "held_out", "read_pictures"]
