"""A run at a glance, as the head of its report and as a notebook shows it."""

from collections import Counter
from typing import NamedTuple

from ehq_market.config.settings import Settings
from ehq_market.ledger.agents import AgentRecord
from ehq_market.ledger.frame import Frame
from ehq_market.ledger.statements import ABOUT_GRANTS, OPTIONAL_COLUMNS
from ehq_market.ledger.text import counted, figure
from ehq_market.report.markup import render
from ehq_market.store.manifest import Manifest
from ehq_market.store.rarity import missable
from ehq_market.store.saved_run import SavedRun

STATUSES = {
    "running": ("Steps", "not finished"),
    "interrupted": ("Steps", "interrupted"),
    "settled": ("Stopped at step", "nothing more worth trying"),
    "stalled": ("Stopped at step", "more would not help"),
    "budget": ("Stopped at step", "its budget"),
    "cap": ("Stopped at step", "the cap, while still learning"),
}


class Fact(NamedTuple):
    label: str
    value: str
    note: str = ""


def facts_of(manifest: Manifest) -> list[Fact]:
    facts = [_value(manifest)] if manifest.checks else []
    if manifest.optimum is not None:
        recursive, solved = manifest.recursive_optimum, manifest.solved
        note = "" if recursive is None else f"recursive optimum {figure(recursive, 3)}"
        facts.append(
            Fact(f"{manifest.kind_of_optimum.title()} optimum", figure(manifest.optimum, 3), note)
        )
        facts.append(
            Fact("Solved since step", f"{solved.steps:,}", f"{solved.seconds:.3g} s of learning")
            if solved
            else Fact("Solved", "no", "the last check fell short")
        )
        if manifest.tolerance and (target := manifest.describe_target()):
            facts.append(Fact("Counts as solved", *target))
    label, reason = STATUSES[manifest.status]
    facts.append(Fact(label, f"{manifest.steps:,}", reason))
    if manifest.agents:
        transfers = manifest.ledger.transfers if manifest.ledger else 0
        present = len(agents_present(manifest))
        facts.append(Fact("Agents", f"{present:,}", counted(transfers, "transfer")))
    if manifest.effectors:
        facts.append(Fact("Effectors", str(manifest.effectors), "a step is one tick of them all"))
    if fates := Counter(agent.fate for agent in manifest.agents if agent.fate):
        note = ", ".join(f"{count:,} {fate}" for fate, count in sorted(fates.items()))
        facts.append(Fact("Agents that left", f"{fates.total():,}", note))
    return facts


def settings_of(manifest: Manifest) -> dict[str, str]:
    """Those that the algorithm reads and that have a value."""
    reads = Settings.model_construct(algorithm=manifest.settings["algorithm"]).reads
    if not manifest.agents:
        reads -= {"runtime"}  # which says where agents live
    return {
        name: ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in manifest.settings.items()
        if name in reads and value not in (None, [], {})
    }


def agents_present(manifest: Manifest) -> list[AgentRecord]:
    """An agent that is due to enter late is on record from the start."""
    return [
        each for each in manifest.agents if each.entered <= manifest.steps and each.left is None
    ]


def notebook_summary(run: SavedRun) -> str:
    manifest = run.manifest
    has_money = manifest.agents and manifest.ledger
    balances = run.balances("subtask") if has_money else Frame()
    for name in OPTIONAL_COLUMNS:
        if name in balances and not balances[name].any():
            del balances[name]
    return render(
        "summary.html",
        manifest=manifest,
        facts=facts_of(manifest),
        caveat=missable(manifest).describe(),
        balances=balances._repr_html_() if balances else "",
        about_grants=ABOUT_GRANTS if "grants" in balances else "",
    )


def _value(manifest: Manifest) -> Fact:
    check = manifest.checks[-1]
    if not check.complete:
        return Fact("Value", "none", manifest.why_no_value())
    notes = ["with exploration off"]
    if check.margin is not None:
        notes = [f"± {figure(check.margin)} over {check.describe_rollouts()}"]
    if manifest.time_limit is not None:
        notes.append(f"within {manifest.time_limit:,} steps")
    elif check.value_within_limit is not None:
        notes.append(f"{figure(check.value_within_limit, 3)} within the step limit")
    return Fact("Value", figure(check.value, 3), ", ".join(notes))
