"""The record that every learner keeps of an episode."""

import numpy as np

ENDINGS = ("ended", "cut", "open")
FINISHED, CUT, OPEN = range(3)

# The world sums `reward` apart from the transfers, before rounding, so each can check the other.
EPISODE = np.dtype(
    [
        ("episode", np.int64),
        ("steps", np.int64),
        ("reward", np.float64),
        ("ending", np.int8),
    ],
    align=True,
)
