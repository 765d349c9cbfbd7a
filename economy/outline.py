"""Agents' tables as the run folder holds them, with what they are indexed by."""

from collections.abc import Sequence

import numpy as np

from economy.agents.agent import Tables
from economy.learning.snapshots import Snapshot, nest
from economy.protocol.contexts import Contexts


def outline_of(contexts: Contexts, contextual: bool) -> Snapshot:
    """By subtask. A stocked one has a table for each plan, over its gates."""
    arrays: Snapshot = {}
    for subtask, span in enumerate(contexts.layout.subtasks):
        own, seen = contexts.sheets(subtask, contextual), contexts.positions.plain[subtask]
        if span["stock"]:
            gates = contexts.gates(subtask)
            own, seen = np.tile(own, span["stock"]), seen[gates[gates < len(seen)]]
        has_caller = (own["caller"] >= 0) & (contextual and not span["stock"])
        tenders = {
            "job": own["job"],
            "context": own["unseen"],
            "caller": np.where(has_caller, contexts.layout.contexts["job"][own["caller"]], -1),
            "seen": seen,
            "shape": np.array([len(own), span["rows"], span["slots"]]),
        }
        arrays |= nest(f"tenders/{subtask}", tenders)
    return arrays


def stored(tables: Sequence[Tables | None]) -> Snapshot:
    """By seat: the cells that have values, and those values."""
    arrays: Snapshot = {}
    for seat, own in enumerate(tables):
        if own is not None:
            columns = {name: each for name, each in own._asdict().items() if each is not None}
            columns.pop("distinct", None)
            arrays |= nest(f"tables/{seat}", columns)
    return arrays
