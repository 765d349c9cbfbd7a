"""A discovery for people: its figures, a tree, and a Python file that can be edited and run."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ehq_market.learners.hexq.discovery import Discovery
from ehq_market.learners.hexq.layers import Coarseness, exit_labels, layers_of
from ehq_market.learners.hexq.levels import Level
from ehq_market.learners.hexq.values import blank_values, lookups


def figures(discovery: Discovery, coarseness: Coarseness) -> dict[str, Any]:
    """Counted from the tables that `hexq` would learn. The lowest level comes first."""
    space = discovery.domain.space
    values = blank_values(layers_of(discovery, coarseness), coarseness.search_depth)
    exits = [*values.layers["columns"][1:].tolist(), 0]
    return {
        "levels": [
            {
                "variable": ",".join(space.names[variable] for variable in level.variables),
                "exits": exits[height],
                "mdps": int(values.layers["mdps"][height]),
                "blocks": int(level.block.max()) + 1,
            }
            for height, level in enumerate(discovery.levels)
        ],
        "storage": values.e.size,
        "flat_storage": len(space) * discovery.samples.actions,
        "lookups": lookups(values),
        "steps": discovery.steps,
        "untried": int(discovery.untried.sum()),
    }


def tree(discovery: Discovery, coarseness: Coarseness) -> Iterator[str]:
    """The root first. Each level lists its MDPs, each with the exits that share it."""
    space, actions = discovery.domain.space, list(discovery.domain.actions)
    layers, levels = layers_of(discovery, coarseness), figures(discovery, coarseness)["levels"]
    yield f"Root, over {levels[-1]['variable']}"
    indent = ""
    for height in reversed(range(len(layers) - 1)):
        layer, counts = layers[height], levels[height]
        blocks = f" in {counts['blocks']} blocks" if counts["blocks"] > 1 else ""
        sizes = f"{counts['exits']} exits, {counts['mdps']} MDPs{blocks}"
        yield f"{indent}└── Level{height + 1}, over {counts['variable']}: {sizes}"
        indent += "    "
        labels = exit_labels(layer.level, space, actions)
        for mdp in range(counts["mdps"]):
            ways: dict[str, list[str]] = {}
            for exit in layer.exit[layer.mdp == mdp]:
                action = actions[layer.level.exits["action"][exit]]
                ways.setdefault(labels[exit].removesuffix(action), []).append(action)
            yield f"{indent}├── " + "; ".join(at + ", ".join(by) for at, by in ways.items())
    yield f"{indent}└── {', '.join(actions)}"


def verdict(found: Mapping[str, Any], file: str) -> Iterator[str]:
    """The `figures` in words, and how to run the file that holds the hierarchy."""
    if len(found["levels"]) == 1:
        yield f"No usable structure was found in {found['steps']:,} steps: it is flat."
    else:
        yield f"Found in {found['steps']:,} steps."
        yield f"It stores {found['storage']:,} values, against {found['flat_storage']:,} flat."
        yield f"A decision takes {found['lookups']:,} look-ups."
    if found["untried"]:
        yield f"{found['untried']:,} pairs of state and action are untried, and may be exits."
    yield f"Next: ehq run {shlex.quote(f'{file}:domain')}"


def source(discovery: Discovery, spec: str, options: Mapping[str, Any], **keywords: Any) -> str:
    """A module whose `domain` is the one that `spec` names, under the discovered hierarchy."""
    others = "".join(f", {name}={value!r}" for name, value in keywords.items())
    lines = [
        '"""A hierarchy found by `ehq discover`. Edit it freely, and run it as FILE.py:domain."""',
        "",
        "import dataclasses",
        "",
        "from ehq_market import Child, Subtask, find_domain",
        "",
        f"task = find_domain({spec!r}, {dict(options)!r}{others})",
        *([_LEVEL] if len(discovery.levels) > 1 else []),
        "options = {(action,): action for action in task.actions}",
    ]
    for height, level in enumerate(discovery.levels[:-1]):
        lines += ["", *_level_source(discovery, height, level)]
    return "\n".join([*lines, _ROOT])


def _level_source(discovery: Discovery, height: int, level: Level) -> Iterator[str]:
    space, actions = discovery.domain.space, list(discovery.domain.actions)
    order = [each for below in discovery.levels[height::-1] for each in below.variables]
    names = [space.names[variable] for variable in order]

    def values(state: int) -> tuple[int, ...]:
        return tuple(space.state(state)[variable] for variable in order)

    yield "options = level("
    yield f'    "Level{height + 1}",'
    yield "    options,"
    yield f"    variables={[space.names[variable] for variable in level.variables]!r},"
    yield f"    exits=[  # ({', '.join(names)}, action)"
    for state, action in level.exits[["state", "action"]].tolist():
        yield f"        {(*values(state), actions[action])!r},"
    yield "    ],"
    if level.block.any():
        states = space.embed(level.view)
        yield f"    sees={names!r},"
        yield "    blocks=[  # by those variables; all other states are one more block"
        for block in range(1, level.block.max() + 1):
            members = states[np.equal(level.block[level.place[states]], block)]
            yield f"        {{{', '.join(repr(values(state)) for state in members)}}},"
        yield "    ],"
    yield ")"


_LEVEL = '''

def level(name, options, variables, exits, sees=(), blocks=()):
    """A subtask that takes an exit as its argument, and returns the calls that the next level has.

    An exit is values of `variables` followed by one of the `options`. The subtask goes there by no
    other exit, takes that option, and returns. It starts only in the block that the exit is in.
    """

    def values(s, names):
        return tuple(getattr(s, each) for each in names)

    def block(where):
        return [where in members for members in blocks]

    def child(option):
        def allowed(s, wanted):
            here = values(s, variables) + option
            in_reach = block(values(s, sees)) == block(wanted[:-1])
            return in_reach and (here == wanted or here not in exits)

        def leaves(s, wanted):
            return values(s, variables) + option == wanted

        return Child(options[option], when=allowed, exits=leaves)

    subtask = Subtask(name, [*map(child, options)], arguments=exits, sees=variables)
    return {exit: subtask(exit) for exit in exits}

'''

_ROOT = """
root = Subtask("Root", [*options.values()], until=task.root and task.root.until)
domain = dataclasses.replace(task, root=root, actions=[*task.actions])
"""
