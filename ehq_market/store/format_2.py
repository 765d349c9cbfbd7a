"""Bring arrays of formats 1 and 2 up to date. They held conditions and views for every state."""

import hashlib

import numpy as np

from domains.arrays import Ints, Records
from domains.domain import Domain
from domains.hierarchy import Conditions
from domains.space import ALL, MAX_LISTED, StateSpace
from domains.table import tabulate
from ehq_market.store.folder import Arrays


def conditions(space: StateSpace, old: Arrays) -> Conditions:
    return Conditions.of_tables(space, old["done"], old["child"], old["exits"])


def strategy(space: StateSpace, old: Arrays) -> Arrays:
    """A view's index is linear in the variables, so one state for each gives its weights."""
    new = dict(old)
    views: Ints = new.pop("views")
    return new | {
        "first_callee": old["first_line"],
        "projections": space.projections(views.take(space.strides, 1, mode="clip").tolist()),
        "spans": np.full((len(views), 2), ALL),
        "listed": np.zeros(0, np.int64),
        "polls": np.zeros(1, np.bool_),
    }


def checkpoint(old: Arrays) -> Arrays:
    """A planner keeps its experience, and makes its forecast again. A central learner's verdicts
    lacked their lines, so it must reach them again."""
    remade = ("/model/forecast/", "/model/fits")
    new = {path: array for path, array in old.items() if not any(each in path for each in remade)}
    for path, array in new.items():
        if path.endswith("memory/status") and "stale" in (array.dtype.names or ()):
            array["stale"] = True
        if path.endswith("/experience/outcomes"):
            new[path] = _with_wide_shifts(array)
    return new


def _with_wide_shifts(outcomes: Records) -> Records:
    """They had 32 bits. At either width, the least number stands for the end of the episode."""
    kinds = {name: outcomes.dtype[name] for name in outcomes.dtype.names or ()}
    wide = outcomes.astype(list((kinds | {"shift": np.dtype(np.int64)}).items()))
    wide["shift"][outcomes["shift"] == np.iinfo(np.int32).min] = np.iinfo(np.int64).min
    return wide


def fingerprint(domain: Domain, header: bytes, gym: Arrays) -> str | None:
    """None for a domain that those formats could not have held."""
    hierarchy, space = domain.hierarchy, domain.space
    if len(space) > MAX_LISTED or not (domain.start is None or callable(domain.start)):
        return None
    digest, states = hashlib.sha256(header), np.arange(len(space))
    for table in (hierarchy.done, hierarchy.child, hierarchy.exits):
        for job in range(hierarchy.jobs):
            digest.update(table(job, states).tobytes())
    for array in gym.values():
        digest.update(array.tobytes())
    if domain.step is not None and domain.start is not None:
        columns = tabulate(space, hierarchy.actions, domain.step)
        for column, kind in zip(columns, "qdid", strict=True):
            digest.update(np.array(column, kind).tobytes())
        weights = np.array(list(map(domain.start, space.states)), np.float64)
        digest.update((weights / weights.sum()).tobytes())
    return digest.hexdigest()
