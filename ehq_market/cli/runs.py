"""Commands that learn."""

import signal
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ehq_market.config.settings import Runtime, Settings

DEFAULTS = Settings.of({})


def run(
    domain: str | None = None,
    /,
    *,
    settings: Annotated[Settings, Parameter(name="*")] = DEFAULTS,
    extensions: str | None = None,
    config: Path | None = None,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Learn a domain, and write the ledger and the policy to a new folder.

    Parameters
    ----------
    domain
        A built-in name such as taxi-fuel, FILE.py:NAME or gym:ID.
    extensions
        Your own agents and market rules, as FILE.py:NAME.
    config
        A TOML file of these settings. Flags override it.
    out
        The run's folder; a new one under runs/ by default.
    json
        Print the result as one JSON object.
    """
    from ehq_market.cli.display import watching

    with watching(json) as display:
        from ehq_market import api

        flags = settings.model_dump(exclude_unset=True)
        display.result = api.run(
            domain, out=out, config=config, extensions=extensions, watcher=display, **flags
        )


def resume(
    run: Path,
    /,
    *,
    steps: str | None = None,
    domain: str | None = None,
    runtime: Runtime | None = None,
    address: str | None = None,
    json: bool = False,
) -> None:
    """Carry a run on from its last commit. This imports the run's domain file.

    Parameters
    ----------
    run
        The run's folder.
    steps
        A new total, to go on past where the run stopped.
    domain
        The run's domain, if its file has moved or it was given from Python.
    runtime
        Where to run, if not as before.
    address
        A Ray cluster to join, if not as before: HOST:PORT, auto, or local for a private one.
    json
        Print the result as one JSON object.
    """
    from ehq_market.cli.display import watching

    with watching(json) as display:
        from ehq_market import api

        flags = {"steps": steps, "runtime": runtime, "address": address}
        given = {name: value for name, value in flags.items() if value is not None}
        display.result = api.resume(run, domain, watcher=display, **given)


def cluster() -> None:
    """Hold a local Ray cluster open for many runs, until Ctrl-C."""
    from actors.cluster import hold_cluster

    try:
        with hold_cluster() as address:
            print(
                f"A cluster is open. Join it with: ehq run DOMAIN --address {address}", flush=True
            )
            while True:
                signal.pause()
    except KeyboardInterrupt:
        print("The cluster has stopped.")


COMMANDS = (run, resume, cluster)
