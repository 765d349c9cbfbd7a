"""Peasants (thesis 6.7.1): several effectors gather gold and wood, and share one mine."""

from domains.builtin.options import require_whole
from domains.domain import Domain
from domains.effector_definition import MAX_EFFECTORS, Effectors
from domains.space import State
from domains.subtask import Child, Subtask
from domains.table import Outcome

CELLS, BASE = 7, 2
LOADS = ("nothing", "gold", "wood")
SITES = {0: "gold", 6: "wood"}
MOVES = {"left": -1, "right": 1}
GOODS = range(41)


def peasants(*, peasants: int = 2, gold: int = 2, wood: int = 2) -> Domain:
    """Bring gold and wood to the base in the fewest ticks.

    Args:
        peasants: How many there are.
        gold: The units that are wanted.
        wood: Likewise.
    """
    require_whole("peasants", peasants, range(1, MAX_EFFECTORS + 1))
    require_whole("gold", gold, GOODS)
    require_whole("wood", wood, GOODS[gold == 0 :])
    wanted = {"gold": gold, "wood": wood}

    def lacks(s: State, good: str) -> bool:
        return bool(getattr(s, good) < wanted[good])

    def step(s: State, action: str) -> list[Outcome]:
        if action in MOVES:
            s = s._replace(cell=min(max(s.cell + MOVES[action], 0), CELLS - 1))
        elif action == "gather" and s.cell in SITES and not s.load:
            s = s._replace(load=LOADS.index(SITES[s.cell]))
        elif action == "deliver" and s.cell == BASE and s.load:
            good = LOADS[s.load]
            s = s._replace(load=0, **{good: getattr(s, good) + lacks(s, good)})
        return [(1.0, s, -1)]

    def claims(s: State, action: str) -> str | None:
        is_mining = action == "gather" and SITES.get(s.cell) == "gold" and not s.load
        return "the mine" if is_mining else None

    return Domain(
        name="peasants",
        variables={"cell": CELLS, "load": LOADS, "gold": gold + 1, "wood": wood + 1},
        actions={**dict.fromkeys(MOVES, ("cell",)), "gather": ["cell", "load"], "deliver": None},
        step=step,
        start=[(BASE, "nothing", 0, 0)],
        root=Subtask(
            "Root",
            [
                *(Child(GATHER(good), when=lambda s, good=good: lacks(s, good)) for good in wanted),
                DELIVER,
            ],
            until=lambda s: not any(lacks(s, good) for good in wanted),
        ),
        effectors=Effectors(peasants, own=["cell", "load"], tick_reward=-1, claims=claims),
    )


GATHER = Subtask(
    "Gather",
    [*MOVES, Child("gather", when=lambda s, good: SITES.get(s.cell) == good)],
    arguments=LOADS[1:],
    until=lambda s, good: s.load != 0,
    sees=["cell", "load"],
)
DELIVER = Subtask("Deliver", [*MOVES, "deliver"], until=lambda s: s.load == 0)
