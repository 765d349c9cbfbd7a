"""Turn a checkpoint of format 1 into one of today's. What format 1 did not hold starts blank."""

import json
from typing import Any

import numpy as np

from domains.arrays import Records
from domains.domain import Domain
from domains.sampling.replay import Recorder, not_restored, opened, to_array
from domains.simulator import REFUSED
from domains.table import ENDED
from economy.agents.experience import OUTCOME
from economy.learning.phases import FIRST_STRETCH
from economy.learning.snapshots import Snapshot, as_json, nest, unnest
from economy.world.state import HALF

NAMES = {
    "tender": "context",
    "option": "choice",
    "trials": "to_try",
    "hope": "optimism",
}
SEAT = ("agent", "is_present", "served", "has_seen_chance", "is_discredited", "shade", "funds")
TALLY = (
    *("steps", "calls", "past_steps", "past_calls", "past_episodes", "past_contracts"),
    *("episodes", "contracts", "restarts", "misfits", "reviewed_at", "audited"),
)


def upgraded(snapshot: Snapshot, domain: Domain | None) -> Snapshot:
    if "tally" not in snapshot:
        return _engine(snapshot, domain)
    tally = _plain(tally=dict(zip(TALLY, snapshot["tally"].tolist(), strict=True)))
    return snapshot | tally | nest("engine", _engine(unnest("learner", snapshot), domain))


def _renamed(array: Records) -> Records:
    if array.dtype.names is None:
        return array
    fields = [(NAMES.get(name, name), array.dtype[name]) for name in array.dtype.names]
    return array.astype(fields)  # which goes by position


def _engine(old: Snapshot, domain: Domain | None) -> Snapshot:
    old = {path: _renamed(array) for path, array in old.items()}
    if "market/counters" in old:
        new = nest("market", _market(unnest("market", old), domain))
        for seat in {path.split("/")[0] for path in unnest("agents", old)}:
            new |= nest(f"agents/{seat}", _agent(unnest(f"agents/{seat}", old)))
        return new
    milestone, asked_at, settled = old["counters"].tolist()
    learner = _baseline(old, domain) if "disproved" in old else _hexq(old)
    counters = _plain(milestone=milestone, asked_at=asked_at, settled=bool(settled))
    return counters | nest("learner", learner)


def _market(old: Snapshot, domain: Domain | None) -> Snapshot:
    calls, milestone, stride = old["counters"].tolist()
    worlds, has_planners = old["world/worlds"], "conductor/state" in old
    balances = np.array(
        [divmod(int(each), 1 << HALF) for each in old["reckoner/treasury/balances"]]
    )
    steps = old["world/status"]["steps"][0]
    episodes = _episodes(unnest("world/dynamics", old), worlds, domain)
    return (
        _plain(calls=calls, milestone=milestone, stride=stride, is_open=not has_planners)
        | nest("world/venue", unnest("world", old) | {"balances": balances})
        | nest("world/environment", episodes)
        | nest("reckoner", _reckoner(unnest("reckoner", old)))
        | nest("scheduler", {} if has_planners else _plain(since=steps) | _phases(steps))
    )


def _reckoner(old: Snapshot) -> Snapshot:
    opened_at, reckoned_at, calm = old["times"].tolist()
    members, seats, expected, incumbents = json.loads(old["seats/state"].tobytes())
    register = _plain(
        members=list(map(json.loads, members)),
        seats=[dict(zip(SEAT, seat, strict=True)) for seat in seats],
        expected=expected,
        incumbents=incumbents,
    )
    return (
        {"record": old["record"]}
        | _plain(opened_at=opened_at, reckoned_at=reckoned_at, calm=calm)
        | nest("seats", register)
        | nest("turnover", _plain(tried=json.loads(str(old["turnover/tried"]))))
    )


def _agent(old: Snapshot) -> Snapshot:
    member = json.loads(str(old["member"]))
    (kind, guest, view, *_), learned = member[3], unnest("agent", old)
    if guest is None and kind == "planner":
        learned = learned and nest("knowledge/model", _model(learned))
    elif guest is None:
        learned = nest("memory" if view is None else "learner/memory", learned)
    new = _plain(member=member) | nest("agent", learned)
    if "shader/sums" in old:
        tenders, profit = old["shader/sums"]
        sums = {"tenders": tenders, "profit": profit}
        new |= nest("shader", _plain(shade=old["shader/shade"].item()) | sums)
    return new


def _model(old: Snapshot) -> Snapshot:
    """A planner keeps its experience, and plans afresh. Format 1 had one reward for each entry."""
    entries, saved, tally = old["model/entries"], old["model/outcomes"], old["model/tally"]
    outcomes = np.zeros(len(saved), OUTCOME)
    for field in ("count", "shift", "next"):
        outcomes[field] = saved[field]
    places, rewards = entries["outcome"], entries["reward"]
    while (is_left := places >= 0).any():
        places, rewards = places[is_left], rewards[is_left]
        outcomes["reward"][places], places = rewards, outcomes["next"][places]
    return nest("experience", {"entries": entries, "outcomes": outcomes, "used": tally["outcomes"]})


def _baseline(old: Snapshot, domain: Domain | None) -> Snapshot:
    status = old["memory/status"]
    episodes = _episodes(unnest("world", old), status, domain)
    renamed = old | {"memory/optimism": old["memory/hopes"]}
    return renamed | _phases(status["steps"][0]) | nest("environment", episodes)


def _hexq(old: Snapshot) -> Snapshot:
    """The episode under way begins again, since its draws came from another generator."""
    episode = old["episode"].copy()
    episode[["steps", "reward"]] = 0, 0.0
    memory = {name: old[name] for name in ("status", "frames", "pairs")}
    memory["deterministic"] = old["quiet"]
    play = nest("play", _plain(episodes=episode["episode"][0]))
    return old | {"episode": episode, "values/e": old["e"]} | nest("memory", memory) | play


def _phases(steps: int) -> Snapshot:
    began = {"began": steps}
    parts = _plain(_schedule={"due_at": steps + FIRST_STRETCH}, _phase=began, _stock=began)
    return nest("phases", parts)


def _episodes(histories: Snapshot, worlds: Any, domain: Domain | None) -> Snapshot:
    """Format 1 held the seed and actions of each episode under way, but none of the answers."""
    if domain is None or domain.simulator is None:
        return {}
    calls = {}
    with opened(domain.simulator, domain.hierarchy) as episode:
        for number, history in histories.items():
            world = worlds[int(number)]
            if len(history) and world["depth"] >= 0:
                _follow(recorder := Recorder(episode), history.tolist(), world["state"])
                calls[f"calls/{number}"] = to_array(recorder.calls)
    return calls


def _follow(episode: Recorder, history: list[int], saved_state: int) -> None:
    seed, *actions = history
    state = episode.reset(seed)
    for action in actions:
        if state == ENDED:
            raise not_restored(f"the episode with seed {seed} now ends sooner")
        if (after := episode.step(action).next_state) != REFUSED:
            state = after
    if state != saved_state:
        raise not_restored(f"the episode with seed {seed} now leads to another state")


def _plain(**values: Any) -> Snapshot:
    return {name: as_json(value) for name, value in values.items()}
