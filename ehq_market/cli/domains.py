"""Commands that examine a domain without learning it."""

import json as json_module
import math
from typing import Literal

from domains.errors import EhqError
from ehq_market.config.settings import Settings


def solve(
    domain: str,
    /,
    *,
    method: Literal["joint", "decomposition"] = "joint",
    option: list[str] | None = None,
    json: bool = False,
) -> None:
    """Compute a domain's flat, hierarchical and recursive optima exactly.

    Parameters
    ----------
    domain
        A built-in name, FILE.py:NAME or gym:ID.
    method
        Find the hierarchical optimum over all call stacks at once, or by Dean and Lin's rounds of
        subtasks and exit prices, showing the value after each.
    option
        An option of the domain, as KEY=VALUE. Repeatable.
    json
        Print the result as one JSON object.
    """
    from domains.exact.decomposition import decompose
    from domains.exact.optima import flat_optimum, hierarchical_optimum, recursive_optimum
    from ehq_market.cli.display import users_output_to_stderr
    from ehq_market.config.loading import find_domain
    from ehq_market.running.optima import Optima

    with users_output_to_stderr():
        task = find_domain(domain, Settings.of({"option": option or []}).options)
        hierarchy, table, limit = task.hierarchy, Optima(task).table, task.time_limit
    if table is None:
        raise EhqError(f"{domain} can only be sampled, so it cannot be solved exactly")
    flat = flat_optimum(hierarchy, table, limit).value
    rounds = decompose(hierarchy, table).rounds if method == "decomposition" else []
    is_decomposed = rounds and limit is None  # the rounds look past a time limit
    values = {
        "flat": flat,
        "hierarchical": (
            rounds[-1] if is_decomposed else hierarchical_optimum(hierarchy, table, limit).value
        ),
        "recursive": recursive_optimum(hierarchy, table, limit).value,
    }
    if json:
        known = {name: value if math.isfinite(value) else None for name, value in values.items()}
        print(json_module.dumps(known | ({"rounds": rounds} if rounds else {})))
        return
    steps = {f"round {number}": value for number, value in enumerate(rounds, 1)}
    for name, value in (steps | values).items():
        print(f"{name:<13}", f"{value:12.6f}" if math.isfinite(value) else "never finishes")
    if limit is not None:
        print(f"The optima are what can be earned within the time limit of {limit:,} steps.")


COMMANDS = (solve,)
