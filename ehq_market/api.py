"""Start a run, or carry one on."""

import platform
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from domains.domain import Domain
from domains.errors import EhqError
from economy.protocol.extensions import Extensions
from ehq_market.config.loading import anchored, domain_for, find_in_file, refuse_gym_keywords
from ehq_market.config.settings import Settings, merged, read_config
from ehq_market.results import Run, load
from ehq_market.running.driver import drive
from ehq_market.running.engines import Setup
from ehq_market.running.evaluator import Evaluator
from ehq_market.running.safety import require_repeatable, unsafe_views
from ehq_market.running.setups import setup_for
from ehq_market.running.watcher import Watcher
from ehq_market.store import stored_domain
from ehq_market.store.folder import DOMAIN, RunFolder
from ehq_market.store.manifest import Manifest

RECORDED_VERSIONS = ("ehq-market", "numpy", "numba", "ray", "gymnasium")
CHANGEABLE = {"steps", "measure_every", "measure_episodes"}
CHANGEABLE |= {"runtime", "address", "agents_per_actor", "timeout"}


def run(
    domain: Domain | str | None = None,
    *,
    out: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    extensions: Extensions | str | None = None,
    watcher: Watcher | None = None,
    **settings: Any,
) -> Run:
    """Learn a domain, and return the finished run.

    Args:
        domain: A `Domain`, or a name as the command takes it. A config file may give it instead.
        out: The run's folder, which must be new or empty. By default, a new one under `runs`.
        config: A TOML file of settings, which the keywords override.
        extensions: Your own agents and market rules, or `FILE.py:NAME` of them.
        watcher: Is told of the run's progress.
        settings: Any field of `Settings`, such as `algorithm`, `agents`, `steps` or `runtime`.
    """
    watcher = watcher or Watcher()
    from_file = read_config(Path(config)) if config is not None else {}
    in_file = {key: from_file.pop(key, None) for key in ("domain", "extensions")}
    domain = in_file["domain"] if domain is None else domain
    extensions = in_file["extensions"] if extensions is None else extensions
    chosen = merged(from_file, settings)
    if chosen.address is not None and chosen.runtime == "local":
        raise EhqError("address has no effect on the local runtime: leave one of them out")
    if out is not None:
        RunFolder(Path(out)).require_vacant()
    task = resolve_domain(domain, chosen)
    watcher.stage("Checking the domain")
    setup, evaluator = (
        setup_for(task, chosen, _extensions(extensions)),
        Evaluator(task, chosen.seed),
    )
    unsafe = unsafe_views(task, chosen, watcher, setup.agents)
    watcher.stage("Solving it exactly, to measure by")
    manifest = Manifest(
        versions={"python": platform.python_version()}
        | {package: version(package) for package in RECORDED_VERSIONS},
        name=task.name,
        domain=_spec(domain) or None,
        extensions=None if extensions is None else _spec(extensions),
        fingerprint=stored_domain.fingerprint(task),
        settings=setup.settings.model_dump(),
        unsafe=unsafe,
        optimum=evaluator.optimum,
        recursive_optimum=evaluator.recursive_optimum,
        agents=list(setup.agents),
        learn_seconds=setup.seconds,
    )
    folder = RunFolder.named_after(task.name) if out is None else RunFolder(Path(out))
    with folder.locked():
        folder.require_vacant()
        folder.commit(manifest)
        _carry_on(folder, manifest, task, setup, evaluator, watcher)
    return load(folder.path)


def resume(
    folder: str | PathLike[str],
    domain: Domain | str | None = None,
    *,
    extensions: Extensions | str | None = None,
    watcher: Watcher | None = None,
    **settings: Any,
) -> Run:
    """Carry a run on from its last commit. This imports the run's domain, and so runs its code.

    Args:
        domain: Needed only if the run was given a `Domain` object, or if its file has moved.
        extensions: Likewise.
        settings: `steps`, the new total; or any setting of where it runs or how much it measures.
    """
    files = RunFolder(Path(folder))
    files.verify()
    if fixed := settings.keys() - CHANGEABLE:
        raise EhqError(f"{min(fixed)} cannot change once a run has begun")
    with files.locked():
        manifest = files.read_manifest()
        chosen = Settings.of(manifest.settings | settings)
        if "steps" in settings and (chosen.steps or manifest.steps) < manifest.steps:
            raise EhqError(f"steps is the new total, and the run has taken {manifest.steps:,}")
        if manifest.status in ("budget", "cap"):  # which cut a round short, as a repeat must too
            chosen = chosen.model_copy(update={"pauses": sorted({*chosen.pauses, manifest.steps})})
        if not manifest.is_over or (chosen.steps or 0) > manifest.steps:
            task = _same_domain(manifest, domain, chosen)
            require_repeatable(task, chosen)
            if manifest.extensions is None and extensions is not None:
                raise EhqError(f"{folder} began with no extensions")
            if manifest.extensions == "" and extensions is None:
                raise EhqError(f"{folder} was given its extensions from Python: give them again")
            own = _extensions(extensions or manifest.extensions)
            setup = setup_for(task, chosen, own, is_under_way=manifest.commit > 0)
            founders = [each.name for n, each in enumerate(manifest.agents) if each.seat == n]
            if [agent.name for agent in setup.agents] != founders:
                raise EhqError(f"the agents have changed since {folder} began")
            _carry_on(
                files, manifest, task, setup, Evaluator(task, chosen.seed), watcher or Watcher()
            )
    return load(files.path)


def _spec(given: object) -> str:
    """How to find again what the user gave; empty for an object."""
    return anchored(given) if isinstance(given, str) else ""


def resolve_domain(domain: object, settings: Settings) -> Domain:
    if isinstance(domain, str):
        return domain_for(domain, settings)
    if not isinstance(domain, Domain):
        raise EhqError(f"give a Domain or the name of one to run, not {domain!r}")
    if settings.option:
        raise EhqError("options are for a domain that is given by name")
    refuse_gym_keywords(settings.gym_keywords, "a Domain object")
    return domain


def _same_domain(manifest: Manifest, domain: Domain | str | None, settings: Settings) -> Domain:
    if domain is None and manifest.domain is None:
        raise EhqError("the run was given its domain from Python: give that domain again")
    task = resolve_domain(domain or manifest.domain, settings)
    if not stored_domain.has_fingerprint(task, manifest.fingerprint):
        raise EhqError("the domain has changed since the run began")
    return task


def _extensions(given: object) -> Extensions | None:
    found = find_in_file(given) if isinstance(given, str) else given
    if not isinstance(found, Extensions | None):
        raise EhqError(f"extensions must be an Extensions object, not {found!r}")
    return found


def _carry_on(
    folder: RunFolder,
    manifest: Manifest,
    task: Domain,
    setup: Setup,
    evaluator: Evaluator,
    watcher: Watcher,
) -> None:
    if not (folder.path / DOMAIN).exists():
        folder.write_arrays(
            DOMAIN, stored_domain.to_arrays(task.hierarchy, task.grid), compress=True
        )
    sources = {"domain": manifest.domain, "extensions": manifest.extensions}
    folder.write_settings(sources | setup.settings.model_dump(exclude_none=True))
    watcher.opened(folder.path)
    watcher.stage("Compiling and starting")
    drive(folder, setup, evaluator, watcher)
