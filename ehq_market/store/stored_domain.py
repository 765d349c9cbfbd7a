"""A domain as data: all of it but its dynamics, so that reading a run needs none of its code."""

import dataclasses
import hashlib
import json
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from domains.domain import Domain, Grid
from domains.effector_table import EffectorTable
from domains.forms import Form
from domains.hierarchy import Conditions, Feature, Hierarchy, Node, Payments
from domains.machine_table import MachineTable
from domains.space import StateSpace, View
from domains.translation import ObservedSpace, Translation
from economy.learning.snapshots import nest, unnest
from ehq_market.store import format_2, format_3
from ehq_market.store.folder import Arrays

# Which few tasks have.
GIVEN: dict[str, Any] = {
    "machine": MachineTable,
    "feature": Feature,
    "effectors": EffectorTable,
    "indirect": Payments,
}


class _Header(BaseModel):
    space: StateSpace
    actions: tuple[str, ...]
    action_views: tuple[View, ...]
    subtasks: tuple[Node, ...]
    discount: float
    step_limit: int | None
    grid: Grid | None


class _Forms(BaseModel):
    observations: Form | None
    actions: Form
    layouts: tuple[tuple[str, ...], ...] = ()


class StoredDomain(NamedTuple):
    hierarchy: Hierarchy
    grid: Grid | None


def to_arrays(hierarchy: Hierarchy, grid: Grid | None) -> Arrays:
    fields = {field.name: getattr(hierarchy, field.name) for field in dataclasses.fields(hierarchy)}
    tables = fields.pop("conditions")._asdict()
    for name in GIVEN:
        if given := fields.pop(name):
            tables |= nest(name, given._asdict())
    if isinstance(space := hierarchy.space, ObservedSpace):
        tables |= _translation_arrays(space.translation)
        fields["space"] = StateSpace(space.names, space.sizes, space.labels)
    return {"header": np.array(_Header(**fields, grid=grid).model_dump_json()), **tables}


def restored(arrays: Arrays) -> StoredDomain:
    fields = dict(_Header.model_validate(json.loads(str(arrays["header"]))))
    grid = fields.pop("grid")
    if "gym/masked" in arrays:
        fields["space"] = ObservedSpace.over(fields["space"], _translation(arrays))
    fields |= {name: kind(**own) for name, kind in GIVEN.items() if (own := unnest(name, arrays))}
    if "nodes" in arrays:
        fields["conditions"] = Conditions(*(arrays[name] for name in Conditions._fields))
    else:
        fields["conditions"] = format_2.conditions(fields["space"], arrays)
    return StoredDomain(Hierarchy(**fields), grid)


def _translation_arrays(translation: Translation) -> Arrays:
    forms = _Forms(
        observations=translation.observations,
        actions=translation.actions,
        layouts=translation.layouts,
    )
    arrays = {"gym/forms": np.array(forms.model_dump_json()), "gym/masked": translation.masked}
    return arrays | ({} if translation.state_of is None else {"gym/state_of": translation.state_of})


def _translation(arrays: Arrays) -> Translation:
    if "gym/forms" not in arrays:
        return format_3.translation(arrays)
    forms, state_of = (
        _Forms.model_validate_json(str(arrays["gym/forms"])),
        arrays.get("gym/state_of"),
    )
    return Translation(
        forms.observations, state_of, forms.actions, arrays["gym/masked"], forms.layouts
    )


def fingerprint(domain: Domain) -> str:
    """It changes if the hierarchy or the starts do, or the dynamics as far as they are sampled."""
    return _digest(domain, to_arrays(domain.hierarchy, None))


def has_fingerprint(domain: Domain, recorded: str) -> bool:
    """A run keeps the fingerprint of the format in which it began."""
    arrays = to_arrays(domain.hierarchy, None)
    if recorded == _digest(domain, arrays):
        return True
    gym = format_3.translation_arrays(domain.translation)
    others = {name: array for name, array in arrays.items() if not name.startswith("gym/")}
    if gym and recorded == _digest(domain, others | gym):
        return True
    return recorded == format_2.fingerprint(domain, arrays["header"].tobytes(), gym)


def _digest(domain: Domain, arrays: Arrays) -> str:
    from domains.sampling.sites import sample_of

    digest, table = hashlib.sha256(), domain.table
    dynamics = () if table is None else (*table.starts, sample_of(table))
    for array in (*arrays.values(), *dynamics):
        digest.update(array.tobytes())
    return digest.hexdigest()
