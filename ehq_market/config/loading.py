"""Find the domain that a command names: a built-in, `FILE.py:NAME` or `gym:ID`."""

import importlib.util
import inspect
import sys
import traceback
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from domains.builtin import BUILTIN
from domains.domain import Domain
from domains.errors import DomainError, EhqError
from ehq_market.config.settings import Settings

GYM = "gym:"


def find_domain(
    spec: str,
    options: Mapping[str, Any] = {},
    *,
    discount: float | None = None,
    reset_options: Mapping[str, Any] | None = None,
) -> Domain:
    """The domain that the command would take this name and these options for.

    The keywords are those of `from_gymnasium`, and are only for `gym:ID`.
    """
    given = {"discount": discount, "reset_options": reset_options}
    keywords = {name: value for name, value in given.items() if value is not None}
    if spec.startswith(GYM):
        return _from_registry(spec.removeprefix(GYM), options, keywords)
    refuse_gym_keywords(keywords, spec)
    file, _, name = spec.rpartition(":")
    if (listed := _listed(spec)) in BUILTIN:
        return _build(listed, BUILTIN[listed], options)
    if file.endswith(".py"):
        return _from_file(Path(file), name, lambda found: _build(name, found, options))
    if spec.endswith(".py"):
        raise EhqError(f"name the domain in the file too, as in {spec}:domain")
    raise EhqError(f"unknown domain {spec!r}: use {', '.join(BUILTIN)}, FILE.py:NAME or gym:ID")


def domain_for(spec: str, settings: Settings) -> Domain:
    return find_domain(spec, settings.options, **settings.gym_keywords)


def refuse_gym_keywords(keywords: Mapping[str, Any], name: str) -> None:
    if "discount" in keywords:
        raise EhqError(
            f"discount is only for a domain named gym:ID, and {name} has its own: set it where a "
            "domain is defined, as Domain(discount=...) or from_gymnasium(discount=...)"
        )
    if keywords:
        raise EhqError(
            f"reset options are only for a domain named gym:ID, unlike {name}: for your own "
            "environment, write from_gymnasium(reset_options=...)"
        )


def builtin(name: str, **options: Any) -> Domain:
    """A built-in domain, by the name that the command gives it."""
    if (listed := _listed(name)) not in BUILTIN:
        raise EhqError(f"there is no built-in domain {name!r}; there are {', '.join(BUILTIN)}")
    return _build(listed, BUILTIN[listed], options)


def find_in_file(spec: str) -> object:
    file, _, name = spec.rpartition(":")
    if not file.endswith(".py"):
        raise EhqError(f"expected FILE.py:NAME, not {spec!r}")
    return _from_file(Path(file), name, lambda found: found)


def anchored(spec: str) -> str:
    """The same spec, good from any working directory."""
    file, _, name = spec.rpartition(":")
    return f"{Path(file).resolve()}:{name}" if file.endswith(".py") else spec


def _listed(name: str) -> str:
    """As a built-in domain is listed: `Taxi-Fuel` and `taxi_fuel` are both `taxi-fuel`."""
    return str(name).lower().replace("_", "-")


def _from_registry(env_id: str, options: Mapping[str, Any], keywords: Mapping[str, Any]) -> Domain:
    from domains.builtin.gym_taxi import TAXI_ID, gym_taxi
    from domains.gym.adapter import from_gymnasium

    if ":" in env_id:  # MODULE:ID, where the module registers the id
        _let_import_from(Path.cwd())
    if env_id == TAXI_ID:
        return gym_taxi(options, **keywords)
    if env_id.rpartition(":")[2].startswith("MiniGrid-"):
        from domains.minigrid.adapter import from_minigrid

        own = dict(options)
        return from_minigrid(env_id, layouts=own.pop("layouts", None), options=own, **keywords)
    return from_gymnasium(env_id, options=options, **keywords)


def _let_import_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that it hides nothing that we import


def _from_file[Result](path: Path, name: str, use: Callable[[object], Result]) -> Result:
    # Under its own name, a file called domains.py would take the place of our package.
    found = importlib.util.spec_from_file_location(f"_ehq_{path.stem}", path)
    if not path.is_file() or found is None or found.loader is None:
        raise EhqError(f"there is no file {path}")
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)
    _let_import_from(path.resolve().parent)
    try:
        found.loader.exec_module(module)
        if not hasattr(module, name):
            raise EhqError(f"it defines no {name!r}")
        return use(getattr(module, name))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == found.origin]
        where = f"{path}, line {lines[-1]}" if lines else path
        kind = "" if isinstance(error, EhqError) else f"{type(error).__name__}: "
        raise DomainError(f"{where}: {kind}{error}") from error


def _build(name: str, maker: object, options: Mapping[str, Any]) -> Domain:
    """A domain as it is, or what a function makes of the options."""
    # Its annotations may name what is imported only under TYPE_CHECKING.
    signature = partial(inspect.signature, annotation_format=Format.STRING)
    parameters = signature(maker).parameters if callable(maker) else {}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    for key in options:
        if key not in parameters and not takes_any:
            raise EhqError(
                f"{name} has no option {key!r}; it has {', '.join(parameters) or 'none'}"
            )
    domain = maker(**options) if callable(maker) else maker
    if not isinstance(domain, Domain):
        raise EhqError(f"{name} gives a {type(domain).__name__}, not a Domain")
    return replace(domain, name=name) if domain.name == Domain.name else domain
