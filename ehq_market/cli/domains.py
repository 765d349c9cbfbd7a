"""Commands that examine a domain without learning it."""

import json as json_module
import math
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from domains.errors import EhqError, TooLarge
from ehq_market.config.settings import Settings

if TYPE_CHECKING:
    from domains.domain import Domain


def solve(
    domain: str,
    /,
    *,
    method: Literal["joint", "decomposition"] = "joint",
    option: list[str] | None = None,
    reset_option: list[str] | None = None,
    discount: float | None = None,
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
    reset_option
        For gym:ID, an option of the environment's reset, as KEY=VALUE. Repeatable.
    discount
        For gym:ID, the discount for each step; 1 by default.
    json
        Print the result as one JSON object.
    """
    from ehq_market.cli.display import watching
    from ehq_market.config.loading import domain_for

    with watching(json):
        task = domain_for(domain, Settings.of_task(option, reset_option, discount))
        if task.table is None:
            raise EhqError(f"{domain} can only be sampled, so it cannot be solved exactly")
        values, rounds = _optima(task, by_rounds=method == "decomposition")
    if json:
        known = {name: value if math.isfinite(value) else None for name, value in values.items()}
        print(json_module.dumps(known | ({"rounds": rounds} if rounds else {})))
        return
    steps = {f"round {number}": value for number, value in enumerate(rounds, 1)}
    for name, value in (steps | values).items():
        lack = "too large to solve" if math.isnan(value) else "never finishes"
        print(f"{name:<13}", f"{value:12.6f}" if math.isfinite(value) else lack)
    if (limit := task.time_limit) is not None:
        print(f"The optima are what can be earned within the time limit of {limit:,} steps.")


def _optima(task: Domain, by_rounds: bool) -> tuple[dict[str, float], list[float]]:
    """The flat one is NaN if it alone is too large, as without the hierarchy more is reached."""
    from domains.exact.budget import effort_when_asked
    from domains.exact.decomposition import decompose
    from domains.exact.optima import flat_optimum, hierarchical_optimum, recursive_optimum
    from ehq_market.running.optima import Optima

    hierarchy, table, limit = task.hierarchy, Optima(task).table, task.time_limit
    assert table is not None
    effort = effort_when_asked(hierarchy)
    problem = hierarchy, table, limit, effort
    rounds = decompose(hierarchy, table, effort).rounds if by_rounds else []
    is_decomposed = rounds and limit is None  # the rounds look past a time limit
    values = {
        "flat": math.nan,
        "hierarchical": rounds[-1] if is_decomposed else hierarchical_optimum(*problem).value,
        "recursive": recursive_optimum(*problem).value,
    }
    with suppress(TooLarge):
        values["flat"] = flat_optimum(*problem).value
    return values, rounds


COMMANDS = (solve,)
