"""Episodes made ready to be stepped through: a line of the tree and a frame for each transfer."""

from collections import defaultdict
from decimal import Decimal
from typing import Any, NamedTuple

from domains.space import StateSpace
from ehq_market.ledger.episode import Episode, Event
from ehq_market.ledger.text import figure, printable
from ehq_market.report.figures import Figure
from ehq_market.report.maps import Map
from ehq_market.store.saved_run import SavedRun

MOST_EVENTS = 600  # of an episode
BEYOND = -1  # where an episode's last action led, which no transfer records

HALFWAY = """
    SELECT max(episode) FROM episodes SEMI JOIN offers USING (episode) WHERE episode <= sqrt(?)
"""


class Replay(NamedTuple):
    episode: Episode
    events: list[Event]
    frames: list[dict[str, Any]]
    map: Figure | None


def replays_of(run: SavedRun) -> list[Replay]:
    """A late episode, then an early one and the first."""
    late = run.episode()
    [(early,)] = run.ledger.rows(HALFWAY, [late.number])
    numbers = sorted({early or 0, 0} - {late.number}, reverse=True)
    board = Map(run, run.domain.grid) if run.domain.grid and not run.manifest.effectors else None
    replays = []
    for episode in (late, *map(run.episode, numbers)):
        if events := episode.events[:MOST_EVENTS]:
            name = f"episode-{episode.number}"
            drawn = Figure(name, board.draw(episode, events)) if board else None
            replays.append(Replay(episode, events, _frames(episode, board), drawn))
    return replays


def _frames(episode: Episode, board: Map | None) -> list[dict[str, Any]]:
    """How things stand after each event. `open` lists the bids of the contracts under way on its
    effector."""
    events, space = episode.events, episode.hierarchy.space
    frames, chains, earned = [], defaultdict[int | None, list[int]](list), Decimal(0)
    for index, event in enumerate(events[:MOST_EVENTS]):
        state, chain = event.state, chains[event.effector]
        if event.opens:
            chain.append(index)
        elif event.kind in ("reward", "tick"):
            earned += event.amount
        if event.kind == "reward":
            later = (each.state for each in events[index + 1 :] if each.effector == event.effector)
            state = next(later, BEYOND if event.effector is None else state)
        frames.append(
            {
                "open": list(chain),
                "values": _values(space, state) if state >= 0 else None,
                "earned": figure(earned),
                "point": board.centre(state) if board and state >= 0 else None,
            }
        )
        if event.kind == "subsidy":
            chain.pop()
    return frames


def _values(space: StateSpace, state: int) -> list[str]:
    return [
        printable(space.labels[name][value]) if name in space.labels else str(value)
        for name, value in zip(space.names, space.state(state), strict=True)
    ]
