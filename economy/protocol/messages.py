"""All that passes between the world and an agent.

An agent is given its `Terms` at the start, and again if the layout grows. It answers each `Notice`
with a `Posting`, which updates its page of the world's book: for each *line*, a quote and a
standing order. The world trades on the book, so it calls an agent only when there is something to
tell it. Only a *live* agent is asked for each bid and choice.

A line is one *position* of one context, numbered `context * width + position`. The positions are
the states of the agent's view (in a large task, those in reach), then the points at which an exit
is completed, then END.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Records
from domains.effectors.situation import SITUATION
from domains.strategy import NO_FORECASTS

BARRED, ACT, CALL, LEAVE = range(4)
NOWHERE = -1

CHOICE = np.dtype(
    [
        ("kind", np.int8),
        ("target", np.int32),  # ACT: the action; CALL: which quote; LEAVE: the exit's position
        ("resume", np.int32),  # of a call to a shared context: where control comes back
    ]
)


class Given(NamedTuple):
    """What a task says in advance of its own steps, by a reward machine or a feature. Its arrays
    by view state are empty if it has none."""

    declares: Bools  # as in `Terms`, but without what those two account for
    feature: Ints
    reads_feature: Bools  # by action
    shifts: Bools  # as `declares`: the variables that an action only adds to
    # By the view state that the world's move reaches: where the machine's own then leads, and what
    # that pays. The machine's state is the last variable.
    landing: Ints
    reward: Floats
    machine_states: int


class Terms(NamedTuple):
    """What an agent may do and where it is finished. It says nothing of what actions do."""

    choices: Records  # (lines, slots)
    is_exit: Bools  # (lines,)
    width: int  # positions in a context
    view: Ints  # the variables that the subtask sees
    sizes: Ints  # of those
    seen: Ints  # (width - 1,) the view state at each position
    listed: int  # how many of those, in ascending order, are plain; ALL if they are the whole view
    declares: Bools  # (actions, variables of the view)
    quotes: int  # how many lines of its children it can call
    discount: float
    # For a stocked subtask, whose lines are those of its sheets. It is told schedules by row.
    gates: Ints  # the positions that have rows
    sheet_of: Ints  # by context
    stock: int  # the room for plans, by sheet; 0 if it is not stocked
    given: Given


# One decision and what came of it.
REPORT = np.dtype(
    [
        ("income", np.float64),  # a reward, or a child's bid less its discounted subsidy
        ("subsidy", np.float64),  # received, if the decision finished the agent's contract
        ("reached", np.int64),  # the view state at the next line, or NOWHERE at END
        ("line", np.int32),
        ("next_line", np.int32),  # NOWHERE if that state has no position yet
        ("steps", np.int32),  # that a call took; or how many times an action gave this outcome
        ("choice", np.int16),
        ("agent", np.int16),
    ],
    align=True,
)

# An action that another agent took, between states of this agent's view.
STEP = np.dtype(
    [
        ("reward", np.float64),
        ("state", np.int64),
        ("next_state", np.int64),  # or NOWHERE, if the episode ended
        ("times", np.int32),
        ("action", np.int32),
        ("feature", np.int8),  # in a planner's warm start, whose states leave out what that covers
    ]
)

# What a bidder made with one margin: a step smaller than it posted, the same, or a step larger.
TAKINGS = np.dtype([("tenders", np.int64), ("profit", np.float64)])
SHADE_STEP = 0.01  # in scales
PROBING = 0.2  # the share of its bids that are a step off

PRICE = np.dtype([("value", np.float64), ("line", np.int32)], align=True)

# The result of an auction, for a user's agent that has bid in it. Amounts are in its own terms.
RESULT = np.dtype(
    [
        ("bid", np.float64),
        ("price", np.float64),
        ("line", np.int32),
        ("agent", np.int16),
        ("bidders", np.int16),
        ("award", np.int8),  # NO_AWARD if all bids were refused
        ("won", np.bool_),
    ],
    align=True,
)

# What an agent may be asked in the middle of a round. Only a live one is asked for the first two,
# and the last two are asked only where there are effectors.
FOR_BID, FOR_CHOICE, FOR_RANKING, FOR_EXPECTATION, FOR_DISPATCH = range(5)
QUESTION = np.dtype(
    [
        ("line", np.int32),
        ("world", np.int32),
        ("agent", np.int16),
        ("place", np.int16),  # among the bidders
        ("kind", np.int8),
    ],
    align=True,
)

# What a planner expects of the action that it has chosen on a line, as in a `FORECAST`.
EXPECTATION = np.dtype([("reached", np.int64), ("pace", np.float64), ("reward", np.float64)])

UNLIMITED = np.iinfo(np.int32).max
GIVE_UP = 0

ORDER = np.dtype(
    [
        ("quote", np.float64),  # the line's value, and so the bid for a contract that opens there
        ("to_try", np.int64),  # a bit for each slot to try in turn, in place of `choice`
        ("line", np.int32),
        ("uses", np.int32),  # how often it may be followed in one round; or GIVE_UP
        ("epsilon", np.float32),  # the chance of a random slot, and of a random winner
        ("choice", np.int16),
    ],
    align=True,
)
MAX_TO_TRY = 63
# A learner's order stands for one use, and one more for each so many visits. A well-tried line
# then need not be asked about at every turn, yet never acts on much less than all its experience.
VISITS_PER_USE = 16

MOVE, PLAN = np.int8, np.int16  # a slot in a plan of a stock, and the number of that plan
PLANS_PER_EXIT = 2  # that a stock has room for; without chance or a discount it needs only one
NO_PLAN = -1

NO_REPORTS = np.zeros(0, REPORT)
NO_PRICES = np.zeros(0, PRICE)
NO_ORDERS = np.zeros(0, ORDER)
NO_STEPS = np.zeros(0, STEP)
NO_TAKINGS = np.zeros(0, TAKINGS)
NO_RESULTS = np.zeros(0, RESULT)
NO_QUESTIONS = np.zeros(0, QUESTION)
NO_EXPECTATIONS = np.zeros(0, EXPECTATION)
NO_SITUATIONS = np.zeros(0, SITUATION)

FLOOR = -1e11  # in scales: the quote for what an agent does not know how to finish
NO_PRICE = FLOOR / 10_000  # a value below this is no price, and nothing is paid on it
NO_BID = -1e100  # below any floor
WANTED = 1e9  # in an exploring plan: the value of a wanted try, less the steps that it takes


class Outlook(NamedTuple):
    """Which plan a planner is asked for, and on what assumptions."""

    explores: bool = False
    revises: bool = False  # whether it first brings its forecast fully up to date
    # For the exploring plan, as `economy.agents.curiosity` reads them.
    budget: int = 0
    repeats: int = 1
    uses: int = 1  # of an order on the way to a try, in one round
    worlds: int = 1  # that will all follow it
    contexts: Ints | None = None  # those that are to be planned now, if not all
    # For the greedy plan.
    busiest: Ints | None = None  # a stocked subtask's contexts, by their tenders of late
    stochastic: bool = False  # whether any agent has seen an action give two results
    rival: bool = False  # if so, it must not outbid the lead on a guess or on luck


class Stance(NamedTuple):
    """What the market's present phase asks of a model-free agent."""

    charge: float = 0.0  # in scales, for a free step
    allowance: int = 0  # for exploring, as `may_explore` reads it
    trusts_calls: bool = True  # to show what its children do at their best
    has_caller: bool = False


class Notice(NamedTuple):
    steps: int
    scale: float  # the largest reward in size so far
    reports: Records = NO_REPORTS
    afresh: bool = False  # forget all prices, and post every line
    outlook: Outlook | None = None  # none: only learn
    schedule: Records = NO_PRICES  # the caller's values that moved, by exit line
    quotes: Records = NO_PRICES  # the children's quotes that moved
    forget: bool = False  # drop the model, as its view has narrowed
    rests: bool = False  # keep only its experience, as it has no page for now
    shared_experience: Records = NO_STEPS  # from the rest of its firm
    takings: Records = NO_TAKINGS
    stance: Stance = Stance()
    results: Records = NO_RESULTS
    questions: Records = NO_QUESTIONS
    # For the root of several effectors. Both are flattened.
    forecasts: Records = NO_FORECASTS.ravel()
    situations: Records = NO_SITUATIONS  # one for each question FOR_DISPATCH


class Offers(NamedTuple):
    """What the agent of a stocked subtask posts in place of a quote with each order."""

    contexts: Ints
    quotes: Floats  # for every row of each of those
    plans: Ints  # likewise: the one that earns the quote, or NO_PLAN
    moves: Ints  # if the plans are new: by plan, sheet and position


class Answers(NamedTuple):
    """To the questions of each kind, in order."""

    bids: Floats
    choices: Ints
    rankings: Floats  # for each, a number for every slot: the higher the better, and -inf if never
    expectations: Records = NO_EXPECTATIONS
    situations: Records = NO_SITUATIONS


class Posting(NamedTuple):
    orders: Records = NO_ORDERS
    # How many of the reports were of each kind.
    tries: int = 0  # that it wanted
    firsts: int = 0
    surprises: int = 0  # that its forecast did not allow for
    refutations: int = 0  # that ended its patience with a guess
    stochastic: bool = False
    fewest_tries: int = 0  # of any entry that it has tried; 0 if it was not asked
    drift: float = 0.0  # how far the reports moved its quotes, in all
    shade: int = 0  # in answer to `takings`: the steps by which it will bid under its quotes
    capped: bool = False  # whether its planning was cut off by the limit on work
    offers: Offers | None = None
    answers: Answers | None = None
    learns_until: int | None = None  # a user's agent: the step before which no market settles


Exchange = Callable[[Mapping[int, Notice]], Mapping[int, Posting]]
"""Delivers one notice to each of some seats, and waits for all their postings."""

Announce = Callable[[Sequence[Terms]], None]
"""Gives all agents the new terms of their subtasks."""
