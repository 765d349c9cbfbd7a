"""Bring a checkpoint of formats 1 to 3 up to date. They held a user's agent as one array for each
of its attributes, and the names of those that were no arrays."""

import numpy as np

from economy.agents.checkpointing import to_bytes
from economy.learning.snapshots import Snapshot, nest, unnest

VISITS, LOST = "the visits", "the lost"


def checkpoint(old: Snapshot) -> Snapshot:
    new = dict(old)
    for guest in [path.removesuffix(f"/{LOST}") for path in old if path.endswith(f"/{LOST}")]:
        parts = {name: new.pop(f"{guest}/{name}") for name in unnest(guest, old)}
        own, lost = {"visits": parts.pop(VISITS)}, parts.pop(LOST)
        state = {name: array if array.ndim else array.item() for name, array in parts.items()}
        own["state"] = np.frombuffer(to_bytes(state), np.uint8)
        if len(lost):
            own["unsaved"] = np.array(f"its {lost[0]} was left out of the checkpoint")
        new |= nest(guest, own)
    return new
