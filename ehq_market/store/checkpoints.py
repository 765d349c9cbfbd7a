"""A learner's snapshot in the run folder. One of an earlier format is upgraded as it is read."""

import numpy as np

from domains.domain import Domain
from economy.learning.snapshots import Snapshot
from ehq_market.store import format_1, format_2, format_3
from ehq_market.store.folder import RunFolder, numbered
from ehq_market.store.manifest import FORMAT, Manifest


def write_checkpoint(folder: RunFolder, manifest: Manifest, snapshot: Snapshot) -> None:
    # A resumed run's manifest is upgraded before its checkpoint is, so each states its format.
    stated = snapshot | {"format": np.array(FORMAT)}
    folder.write_arrays(numbered("checkpoint", manifest.commit), stated)


def read_checkpoint(folder: RunFolder, manifest: Manifest, domain: Domain | None) -> Snapshot:
    """Without the domain, a simulator's episodes under way may be left out."""
    snapshot = folder.read_arrays(numbered("checkpoint", manifest.commit))
    written = int(snapshot.get("format", 1))
    if written < 2:
        snapshot = format_1.upgraded(snapshot, domain)
    if written < 3:
        snapshot = format_2.checkpoint(snapshot)
    return format_3.checkpoint(snapshot) if written < 4 else snapshot
