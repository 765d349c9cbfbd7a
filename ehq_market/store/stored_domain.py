"""A domain as data: all of it but its dynamics, so that reading a run needs none of its code."""

import dataclasses
import hashlib
import json
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from domains.domain import Domain, Grid
from domains.hierarchy import Hierarchy, Node
from domains.space import StateSpace, View
from domains.translation import ObservedSpace, Translation
from ehq_market.store.folder import Arrays

TABLES = ("done", "child", "exits")


class _Header(BaseModel):
    space: StateSpace
    actions: tuple[str, ...]
    action_views: tuple[View, ...]
    subtasks: tuple[Node, ...]
    discount: float
    step_limit: int | None
    grid: Grid | None


class StoredDomain(NamedTuple):
    hierarchy: Hierarchy
    grid: Grid | None


def to_arrays(hierarchy: Hierarchy, grid: Grid | None) -> Arrays:
    fields = {field.name: getattr(hierarchy, field.name) for field in dataclasses.fields(hierarchy)}
    tables = {name: fields.pop(name) for name in TABLES}
    if isinstance(space := hierarchy.space, ObservedSpace):
        tables |= {f"gym/{name}": array for name, array in space.translation._asdict().items()}
        fields["space"] = StateSpace(space.names, space.sizes, space.labels)
    return {"header": np.array(_Header(**fields, grid=grid).model_dump_json()), **tables}


def from_arrays(arrays: Arrays) -> StoredDomain:
    fields = dict(_Header.model_validate(json.loads(str(arrays["header"]))))
    grid = fields.pop("grid")
    if "gym/state_of" in arrays:
        translation = Translation(*(arrays[f"gym/{name}"] for name in Translation._fields))
        fields["space"] = ObservedSpace.over(fields["space"], translation)
    fields |= {name: arrays[name] for name in TABLES}
    return StoredDomain(Hierarchy(**fields), grid)


def fingerprint(domain: Domain) -> str:
    """It changes if the hierarchy or the listed dynamics do."""
    digest = hashlib.sha256()
    for array in (*to_arrays(domain.hierarchy, None).values(), *(domain.table or ())):
        digest.update(array.tobytes())
    return digest.hexdigest()
