"""A domain as data: all of it but its dynamics, so that reading a run needs none of its code."""

import dataclasses
import hashlib
import json
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from domains.domain import Domain, Grid
from domains.hierarchy import Conditions, Hierarchy, Node
from domains.space import StateSpace, View
from domains.translation import ObservedSpace, Translation
from ehq_market.store import format_2
from ehq_market.store.folder import Arrays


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
    tables = fields.pop("conditions")._asdict()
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
    if "nodes" in arrays:
        fields["conditions"] = Conditions(*(arrays[name] for name in Conditions._fields))
    else:
        fields["conditions"] = format_2.conditions(fields["space"], arrays)
    return StoredDomain(Hierarchy(**fields), grid)


def fingerprint(domain: Domain) -> str:
    """It changes if the hierarchy or the starts do, or the dynamics as far as they are sampled."""
    from domains.sampling.sites import sample_of

    digest, table = hashlib.sha256(), domain.table
    dynamics = () if table is None else (*table.starts, sample_of(table))
    for array in (*to_arrays(domain.hierarchy, None).values(), *dynamics):
        digest.update(array.tobytes())
    return digest.hexdigest()


def has_fingerprint(domain: Domain, recorded: str) -> bool:
    """A run keeps the fingerprint of the format in which it began."""
    header = to_arrays(domain.hierarchy, None)["header"].tobytes()
    return recorded == fingerprint(domain) or recorded == format_2.fingerprint(domain, header)
