"""The command that finds a hierarchy."""

import json as json_module
from itertools import count
from pathlib import Path

from domains.errors import EhqError
from ehq_market.config.settings import Settings


def discover(
    domain: str,
    /,
    *,
    option: list[str] | None = None,
    reset_option: list[str] | None = None,
    discount: float | None = None,
    seed: int = 0,
    steps: str | None = None,
    search_depth: int | None = None,
    merge_depth: int | None = None,
    combine_depth: int | None = None,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Find a hierarchy from samples with HEXQ, show it, and save it as a file that runs.

    Parameters
    ----------
    domain
        A built-in name, FILE.py:NAME or gym:ID. Its own hierarchy plays no part.
    option
        An option of the domain, as KEY=VALUE. Repeatable.
    reset_option
        For gym:ID, an option of the environment's reset, as KEY=VALUE. Repeatable.
    discount
        For gym:ID, the discount for each step; 1 by default.
    seed
        Decides every random draw.
    steps
        The most steps to take; 2,000,000 by default.
    search_depth
        Count look-ups with the value search limited to this depth.
    merge_depth
        Show and count the hierarchy with exit states merged at this depth.
    combine_depth
        Show and count the hierarchy with exits combined at this depth.
    out
        A new Python file for the hierarchy; one under runs/ by default.
    json
        Print the figures as one JSON object.
    """
    from ehq_market.cli.display import users_output_to_stderr
    from ehq_market.config.loading import anchored, domain_for
    from ehq_market.learners.hexq import discovery, text
    from ehq_market.learners.hexq.layers import Coarseness
    from ehq_market.ledger.storage import explained
    from ehq_market.ledger.text import printable

    coarseness = Coarseness(search_depth, merge_depth, combine_depth)
    depths = {name: depth for name, depth in coarseness._asdict().items() if name.endswith("depth")}
    settings = Settings.of_task(option, reset_option, discount, seed=seed, steps=steps, **depths)
    if out is not None and (out.suffix != ".py" or out.exists()):
        raise EhqError(f"out must name a new file that ends in .py, unlike {out}")
    with users_output_to_stderr():
        task = domain_for(domain, settings)
        found = discovery.discover(task, seed, settings.steps or discovery.MOST_STEPS)
    path = out or _vacant_path(task.name)
    with explained(f"write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        source = text.source(found, anchored(domain), settings.options, **settings.gym_keywords)
        path.write_text(source, encoding="utf-8")
    figures = text.figures(found, coarseness)
    if json:
        print(json_module.dumps(figures | {"file": str(path)}))
        return
    for line in (*text.tree(found, coarseness), "", *text.verdict(figures, str(path))):
        print(printable(line))


def _vacant_path(name: str) -> Path:
    from ehq_market.store.folder import file_word

    stem = file_word(name, "_")[:60]
    paths = (Path("runs", f"{stem}_hierarchy_{number}.py") for number in count(1))
    return next(path for path in paths if not path.exists())


COMMANDS = (discover,)
