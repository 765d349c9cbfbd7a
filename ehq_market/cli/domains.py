"""Commands that examine a domain without learning it."""

import json as json_module
import sys
from pathlib import Path
from typing import Literal

from ehq_market.cli.console import while_read
from ehq_market.config.settings import Settings
from ehq_market.ledger.text import plain, write_table

LACKS = {"flat": "too large to solve", "recursive": "never finishes"}


def solve(
    domain: str,
    /,
    *,
    method: Literal["joint", "decomposition"] = "joint",
    option: list[str] | None = None,
    reset_option: list[str] | None = None,
    discount: float | None = None,
    policy: bool = False,
    root: bool = False,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Compute a domain's optima exactly, and its optimal policy and values by state.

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
    policy
        Print each state's value and best actions too.
    root
        By state, give the root's choices under the hierarchy in place of the flat optimum.
    out
        Save each state's value and best actions in this CSV file.
    json
        Print the result as one JSON object.
    """
    from ehq_market.cli.display import watching
    from ehq_market.config.loading import domain_for
    from ehq_market.running import solution

    with watching(json):
        task = domain_for(domain, Settings.of_task(option, reset_option, discount))
        solved = solution.solve(task, method=method)
        states = solved.by_state(root=root) if policy or (root and not out) else None
        if out is not None:
            solved.save(out, root=root)
    optima = {
        "flat": solved.flat,
        "hierarchical": solved.hierarchical,
        "recursive": solved.recursive,
    }
    if task.effectors:
        optima = {"joint": solved.flat}
    if json:
        extras = {"rounds": solved.rounds, "policy": states and plain(states.records())}
        print(json_module.dumps(optima | {key: each for key, each in extras.items() if each}))
        return
    steps = {f"round {number}": value for number, value in enumerate(solved.rounds, 1)}
    for name, value in (steps | optima).items():
        print(f"{name:<13}", LACKS[name] if value is None else f"{value:12.6f}")
    if (limit := task.time_limit) is not None:
        print(f"The optima are what can be earned within the time limit of {limit:,} steps.")
    if states is not None:
        rows = solution.as_text(states)
        print(
            "" if limit is None else "These choices are for the first step, with all of it left.\n"
        )
        write_table(rows._replace(values=while_read(rows.values)), sys.stdout)


COMMANDS = (solve,)
