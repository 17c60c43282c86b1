import pytest

from course_lib.errors import CourseError, needing_memory


def test_a_convolution_without_memory_is_explained_and_an_unsupported_one_is_not():
    with pytest.raises(CourseError, match=r"Out of memory\. Do this"), needing_memory("Do this"):
        raise RuntimeError("could not create a primitive")
    with pytest.raises(RuntimeError, match="descriptor"), needing_memory("Do this"):
        raise RuntimeError("could not create a primitive descriptor for a convolution")
