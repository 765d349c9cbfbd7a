"""The experiments on an open economy: the settings of each, and what is measured in its runs."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ehq_market.reproduce import market_measures as measures
from ehq_market.results import Run

Measure = Callable[[Run], float | bool | None]  # None if the run never got there
STEPS: Mapping[str, Measure] = {"steps to the optimum": lambda run: run.steps_to_optimum}
POPULATIONS = (1, 2, 4, 8, 16, 32)


class Case(NamedTuple):
    topic: str
    label: str
    domain: str
    settings: Mapping[str, Any]
    measures: Mapping[str, Measure] = STEPS
    baseline: str | None = None  # a case of this topic, to set the first measure against, by seed
    teacher: Mapping[str, Any] | None = None  # the settings of a run whose agents it reuses


def cases() -> list[Case]:
    topics = (
        _auctions,
        _rivalry,
        _bankruptcy,
        _views,
        _sharing,
        _updates,
        _populations,
        _latecomers,
        _concurrency,
        _indirect_subsidies,
    )
    return [case for topic in topics for case in topic()]


def _auctions() -> Iterator[Case]:
    """Navigate/0 faces a rival that is as able, and bids 3 under its quotes."""
    rival, profit = (
        {"margin": 3},
        measures.profit("Navigate/0", per="tenders"),
    )
    bidders: dict[str, Mapping[str, Any]] = {
        "truthful": {},
        "learned": {"bidding": "learned"},
        "2 under": {"margin": 2},
        "4 under": {"margin": 4},
        "4 over": {"margin": -4},
    }
    for auction in ("second", "first"):
        for label, bidder in bidders.items():
            settings = {"auction": auction, "population": {"Navigate": [bidder, rival]}}
            baseline = "truthful" if auction == "second" and label != "truthful" else None
            yield Case(
                *(f"{auction} price", label, "taxi", settings | {"steps": 100_000}),
                *({"profit a tender": profit}, baseline),
            )


def _rivalry() -> Iterator[Case]:
    for subtask, topic in (("Navigate", "rival bidders"), ("Root", "rival roots")):
        profit = {"profit a contract": measures.profit(subtask, per="won")}
        for count in (1, 2, 4, 8):
            population = {subtask: {"count": count, "bidding": "learned"}}
            settings = {"agents": 1, "population": population, "steps": 200_000}
            yield Case(topic, f"{count} for {subtask}", "taxi", settings, profit)


def _bankruptcy() -> Iterator[Case]:
    outcome: Mapping[str, Measure] = {
        "goes bankrupt": measures.goes_bankrupt("Navigate/1"),
        "steps from entry to bankruptcy": measures.lifetime("Navigate/1"),
        "lowest value after entry": measures.lowest_value_since("Navigate/1"),
        "ends at the optimum": measures.is_optimal,
        "ledger is sound": measures.is_sound,
    }
    overbidders: dict[str, dict[str, Any]] = {
        "a planner, 5 over": {"margin": -5},
        "an ehq novice, 200 over": {"kind": "ehq", "margin": -200},
    }
    for label, traits in overbidders.items():
        population = {"Navigate": [{}, traits | {"enters": 10_000}]}
        yield Case(
            "overbidder", label, "taxi", {"endowment": 1000, "population": population}, outcome
        )


def _views() -> Iterator[Case]:
    settings = {"option": {"distractions": True}, "competing_views": "Navigate", "steps": 4_000_000}
    outcome: Mapping[str, Measure] = {
        "top winner sees just row, col, fuel": measures.top_winner_sees(
            "Navigate", "row", "col", "fuel"
        ),
        "ends within 1% of the optimum": measures.is_near_optimal,
        "entrants": measures.entrants,
        **STEPS,
    }
    yield Case("competing views", "Navigate", "taxi-fuel", settings, outcome)


def _sharing() -> Iterator[Case]:
    one = {"worlds": 1, "steps": 100_000}
    yield Case("firms", "private", "taxi-fuel", one)
    yield Case("firms", "firms", "taxi-fuel", one | {"firms": True}, baseline="private")
    moved = one | {"option": {"downtown": True}}
    yield Case("reuse", "new agents", "taxi-fuel", moved)
    yield Case("reuse", "reused", "taxi-fuel", moved, baseline="new agents", teacher={})


def _updates() -> Iterator[Case]:
    tasks: dict[str, dict[str, Any]] = {
        "ho1": {"steps": 20_000},
        "ho-fuel": {"steps": 60_000},
        "hanoi": {"steps": 100_000, "option": {"discs": 3}},
        "taxi": {"steps": 3_000_000},
    }
    for domain, task in tasks.items():
        topic, plain = f"ehq on {domain}", task | {"algorithm": "ehq"}
        yield Case(topic, "neither", domain, plain)
        for label, setting in (("Q_S", "subsidy_table"), ("all states", "all_states")):
            yield Case(topic, label, domain, plain | {setting: True}, baseline="neither")


def _populations() -> Iterator[Case]:
    for domain, steps in (("taxi", 50_000), ("taxi-fuel", 200_000)):
        for count in POPULATIONS:
            baseline = None if count == 2 else "2 agents"
            settings = {"agents": count, "steps": steps}
            label = f"{count} agent{'s' * (count > 1)}"
            yield Case(f"population, {domain}", label, domain, settings, baseline=baseline)


def _latecomers() -> Iterator[Case]:
    """Under the default rules, with no endowment."""
    markets: dict[str, tuple[str, int, dict[str, Any]]] = {
        "against one that is blind to fuel": ("taxi-fuel", 100_000, {"sees": ["row", "col"]}),
        "against 31 that keep a margin of 2": ("taxi", 20_000, {"count": 31, "margin": 2}),
    }
    for label, (domain, step, others) in markets.items():
        settings = {"population": {"Navigate": [others, {"enters": step}]}, "allow_unsafe": True}
        share = measures.late_share(f"Navigate/{others.get('count', 1)}")
        outcome = {
            "share of contracts, last quarter": share,
            "ends at the optimum": measures.is_optimal,
        }
        yield Case("latecomer", label, domain, settings | {"steps": 10 * step}, outcome)


def _concurrency() -> Iterator[Case]:
    """`rmax` learns the joint task. A step is a tick, for both."""
    value: Mapping[str, Measure] = {"value": lambda run: run.value}
    for count in (2, 3):
        topic, task = f"{count} peasants", {"option": {"peasants": count}}
        yield Case(topic, "rmax", "peasants", task | {"algorithm": "rmax", "steps": 300_000})
        yield Case(topic, "market", "peasants", task, {**STEPS, **value}, baseline="rmax")
    outcome: Mapping[str, Measure] = {
        **value,
        "value with fixed roles": measures.fixed_roles,
        "beats fixed roles": lambda run: (run.value or 0) > measures.fixed_roles(run),
        "table entries": measures.entries,
        "ledger is sound": measures.is_sound,
    }
    for count in (3, 6):
        task = {"option": {"peasants": count, "gold": 6, "wood": 6}}
        yield Case("6 of each good", f"{count} peasants", "peasants", task, outcome)


def _indirect_subsidies() -> Iterator[Case]:
    outcome = {**STEPS, "table entries": measures.entries, "ends at 2": measures.is_optimal}
    for depth in (1, 2, 4, 8):
        topic, task = f"relay, depth {depth}", {"algorithm": "ehq", "option": {"depth": depth}}
        yield Case(topic, "direct", "relay", task, outcome)
        yield Case(
            topic, "indirect", "relay", task | {"indirect_subsidies": True}, outcome, "direct"
        )
