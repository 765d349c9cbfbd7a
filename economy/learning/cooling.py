"""How rates of learning and exploring fall with experience."""

from domains.arrays import helper


@helper
def cooled(time: float, constant: float) -> float:
    """The thesis's schedule for both alpha and epsilon (chapter 5)."""
    return 1.0 / (1.0 + time / constant)
