"""The names that an environment's variables and actions get, if the user gives none."""

import itertools
import keyword
import unicodedata
from collections.abc import Sequence

from domains.forms import Form, Key, Part


def variables_of(form: Form) -> dict[str, int | Sequence[str]]:
    """One for each part. It counts from 0, so it is labelled if the part does not."""
    parts = list(form.parts())
    return {
        name: list(map(str, part.values)) if part.values.start else len(part.values)
        for name, part in zip(_names(parts), parts, strict=True)
    }


def actions_of(form: Form) -> list[str]:
    """Such as `2`, `0,1` or `fire=0,move=1`."""
    parts = list(form.parts())
    words = (
        [f"{name}={value}" if part.path else str(value) for value in part.values]
        for name, part in zip(_names(parts), parts, strict=True)
    )
    return list(map(",".join, itertools.product(*words)))


def _names(parts: list[Part]) -> list[str]:
    keyless = ["observation"] if len(parts) == 1 else [f"x{at}" for at in range(len(parts))]
    wanted = [_identifier(part.path) or name for part, name in zip(parts, keyless, strict=True)]
    names: dict[int, str] = {}
    # A key that is a good name as it stands has the first claim to it.
    for place in sorted(range(len(parts)), key=lambda at: parts[at].path != (wanted[at],)):
        name = wanted[place]
        if name in names.values():
            others = (f"{name}_{number}" for number in itertools.count(2))
            name = next(each for each in others if each not in {*wanted, *names.values()})
        names[place] = name
    return [names[place] for place in range(len(parts))]


def _identifier(path: tuple[Key, ...]) -> str:
    """Empty if the keys hold nothing to make one of."""
    text = unicodedata.normalize("NFKC", "_".join(map(str, path)))  # as Python reads its source
    words = "".join(each if f"x{each}".isidentifier() else " " for each in text).split()
    name = "_".join(words).lstrip("_")
    if keyword.iskeyword(name):
        return f"{name}_"
    return name if name.isidentifier() or not name else f"x{name}"
