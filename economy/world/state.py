"""The world's state, as the arrays that its compiled rules work on."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Records
from economy.learning.snapshots import Saved
from economy.protocol.layout import Layout

# What stopped the market.
SOUND, OVERFLOW, UNSEEN_CHANGE, ENDED_IN_SHARED, NO_FIRST_MOVE, RULE_FAILED = range(6)

STATUS = np.dtype(
    [
        *((name, np.int64) for name in ("round", "steps", "episodes", "contracts")),
        ("opened_at", np.int64),  # the first episode of the latest open market
        ("scored_from", np.int64),  # the first contract whose profit counts
        # While exploring: the starts with no wanted try in reach, less the others since.
        ("idle_starts", np.int64),
        ("slack", np.int64),  # doublings of the uses of explorers' orders on the way to a try
        ("next_world", np.int64),
        ("horizon", np.int64),  # episodes are cut short after this many steps
        # The last time that a caller got control back in another state than its schedule named.
        *((name, np.int64) for name in ("strayed_subtask", "strayed_from", "strayed_to")),
        ("scale", np.float64),
        ("discount", np.float64),
        ("effectors", np.int64),  # in each episode; each has a record in `worlds`
        ("has_effectors", np.bool_),
        ("reroutes", np.bool_),  # whether schedules hold what indirect subsidies pay
        ("cools_globally", np.bool_),  # if so, epsilon falls with all steps, not a line's visits
        ("subsidised", np.bool_),
        ("shifted", np.bool_),  # whether a schedule's minimum is subtracted
        ("second_price", np.bool_),
        ("roots_compete", np.bool_),
        ("has_lots", np.bool_),
        ("keeps_all_bids", np.bool_),
        ("simulates", np.bool_),  # or else there is a table
        ("is_closing", np.bool_),  # if so, no episode begins
        ("is_exploring", np.bool_),  # if so, explorers get the contracts
        # The rest is set anew every round, or more often.
        ("steps_before", np.int64),
        ("worlds", np.int64),  # that are in play
        # Calls to the simulator whose answers have yet to be used.
        *((name, np.int64) for name in ("steps_ahead", "starts_ahead")),
        ("unserved", np.int64),  # the worlds that have yet to play, in this pass over them
        ("stranded", np.int64),  # episodes that refusals have ended before their first step
        ("spare_reports", np.int64),  # room for those on states passed through
        *((name, np.int64) for name in ("transfers", "closed", "offers", "reports", "findings")),
        *((name, np.int64) for name in ("results", "questions")),
        *((name, np.int64) for name in ("fault", "fault_job", "fault_state")),
    ],
    align=True,
)

BETWEEN_EPISODES = -1
# The answer that a world has waited for, and has yet to use.
NOTHING, A_CHOICE, BIDS, TENDERS, PRECEDENCE = range(5)
NEVER = np.iinfo(np.int64).max
TRAIL = 16
HALF = 32  # bits

WORLD = np.dtype(
    [
        ("random", np.uint64),
        ("episode", np.int64),
        ("steps", np.int64),
        ("reward", np.float64),
        ("state", np.int64),
        ("depth", np.int32),  # of the open contract in control, or BETWEEN_EPISODES
        ("index", np.int32),
        # Among effectors: the state for which `state` stands in, its action for the next tick, and
        # whether it awaits a tender.
        ("actual", np.int64),
        ("action", np.int32),
        ("is_due", np.bool_),
        # These last for a round at most.
        ("turns", np.int32),  # that it has left
        ("epsilon", np.float32),  # the chance that the open tender goes by lot
        ("awaited", np.int8),
        ("refused", np.bool_),  # whether the agent in control must fall back on another choice
        ("has_ranking", np.bool_),  # of those
        ("spent_in", np.int64),  # the last round in which it used up an order's slots to try
        ("trail", np.int64, (TRAIL,)),  # a ring of the states in which the last steps were taken
    ],
    align=True,
)

# A world's latest start or step. It is `ASKING` if it waits for an agent in place of a simulator.
IDLE, DUE, ANSWERED, ASKING = range(4)
CALL = np.dtype(
    [
        *((name, np.int64) for name in ("episode", "action", "state")),
        ("reward", np.float64),
        ("cut_short", np.bool_),
        ("stage", np.int8),
    ],
    align=True,
)

# An open contract.
FRAME = np.dtype(
    [
        ("contract", np.int64),
        ("opened", np.int64),  # the episode's step
        ("bid", np.float64),
        ("base", np.float64),  # what the caller subtracts from its values to give subsidies
        ("shift", np.float64),  # the bases of this contract and of all above it
        ("premium", np.float64),  # by which every subsidy is raised: the job's marginal value
        ("owed", np.float64),  # in indirect subsidies, and so taken off every bid
        ("windfall", np.float64),  # what other effectors have added to its worth
        ("profit", np.float64),  # so far, if it is scored
        ("first_line", np.int64),  # in the book
        ("context", np.int32),
        ("position", np.int32),
        ("gate", np.int32),  # the row of its context at which it opened
        # For an explorer that follows a plan in stock: a recent position, and its returns there.
        ("landmark", np.int32),
        ("returns", np.int8),
        ("agent", np.int16),
        ("choice", np.int16),
        ("probe", np.int8),
        ("scored", np.bool_),
        ("is_disturbed", np.bool_),  # by other effectors, since its last decision
        ("award", np.int8),
        ("bidders", np.int16),
    ],
    align=True,
)

PROBES, AS_POSTED = 3, 1  # a margin one step smaller, as posted, or one step larger

# The holder of a seat.
AGENT = np.dtype(
    [
        ("margin", np.float64),
        ("c_epsilon", np.float64),  # 0 for a user's agent, which sets its own epsilon
        ("first_line", np.int64),
        ("first_price", np.int64),  # of its quotes by row; the same, unless its subtask is stocked
        ("first_move", np.int64),
        ("first_quote", np.int64),
        ("wanted_at", np.int64),  # when it last had to have a page
        ("subtask", np.int32),
        ("account", np.int16),
        ("has_page", np.bool_),  # if not, the fields above lead nowhere
        ("probe", np.int8),  # in the latest auction
        ("shades", np.bool_),
        ("all_states", np.bool_),
        ("live", np.bool_),
        ("guest", np.bool_),  # whether it is a user's agent
        # A contextual agent has a line for each row, and quotes before any base is subtracted.
        ("contextual", np.bool_),
        ("plans", np.bool_),  # if so, it needs to hear only of its own actions
    ],
    align=True,
)

SCORE = np.dtype(
    [
        *((name, np.int64) for name in ("tenders", "bids", "won")),  # `bids` are not no_price
        ("behind", np.float64),  # how far its bids were below the highest, by a scale at most
        ("surplus", np.float64),  # how far the prices that it paid were below its bids
        ("squares", np.float64),  # of its profits
        ("offered", np.int64, (PROBES,)),  # `tenders`, by probe
        ("earned", np.float64, (PROBES,)),
    ]
)

NO_LEAD = -1

# The market of one subtask.
PANEL = np.dtype(
    [
        ("first_agent", np.int32),
        ("bidders", np.int32),  # how many, in `bidders` from `first_agent` on
        ("lead", np.int32),  # whose values are the subtask's schedules; NO_LEAD: each caller's own
        ("lottery", np.float32),  # the least chance of a random winner
    ]
)

# It is not padded, since there is one for every line of every agent.
STANDING = np.dtype(
    [
        ("to_try", np.int64),
        ("uses", np.int32),
        ("used", np.int32),
        ("round", np.int32),  # in which it was last used
        ("epsilon", np.float32),
        ("choice", np.int16),
    ]
)

# Of a context's exits, the first `counted` decide its base.
SCHEDULE = np.dtype(
    [
        ("lowest", np.float64),
        ("tenders", np.int64),  # in the latest open market
        ("round", np.int32),
        ("counted", np.int32),
    ]
)

# A step that the layout may not allow for. A start, or an ending in a shared job, has NO_ACTION.
FINDING = np.dtype([(name, np.int64) for name in ("job", "action", "state", "next_state")])


# An indirect subsidy that has been earned, and is yet to be paid.
EARNED = np.dtype([("amount", np.float64), ("job", np.int32), ("agent", np.int16)], align=True)


class Indirect(NamedTuple):
    """Each has a row for each indirect subsidy in force."""

    roles: Ints  # by subtask
    prices: Floats  # by row: at the payee's exits
    entered: Saved[Bools]  # by row: whether the payer has been called there
    earned: Saved[Records]  # by world; of job 0 if there is none


class Book(NamedTuple):
    """What the agents have posted, and who may bid."""

    agents: Records
    panels: Records
    bidders: Ints
    quotes: Floats  # by line; at an exit, the schedule as last sent to the agent
    orders: Records
    sent: Floats  # the children's quotes, as last sent to each agent
    plans: Ints  # beside the quotes of stocked subtasks
    moves: Ints  # of those plans


class Journal(NamedTuple):
    """Room for what one round produces."""

    transfers: Records
    episodes: Records
    offers: Records
    reports: Records
    findings: Records
    results: Records
    questions: Records
    calls: Records  # by world
    bids: Floats  # this and the next two are by world: the answers to its questions
    choices: Ints
    rankings: Floats
    situations: Records  # with several effectors, by world: for a question and its answer
    numbers: Floats  # two rows: the bids of one auction, and what a user's rule works on
    failed: Floats  # the count, the least and the numbers of `run_hook`, where a rule failed
    hooks: Ints  # the addresses of the user's own rules


class Venue(NamedTuple):
    """The place of trade: all that the rules read and write."""

    layout: Layout
    book: Saved[Book]
    exploring: Saved[Book]  # the explorers' plans, with one page for each subtask
    journal: Journal
    indirect: Saved[Indirect]
    status: Saved[Records]  # one element
    worlds: Saved[Records]
    frames: Saved[Records]  # (worlds, depth)
    schedules: Saved[Records]  # by context
    scores: Saved[Records]  # by seat, since the last reckoning
    balances: Saved[Ints]  # (seats, 2): in high and low halves, which cannot overflow
    exit_rows: Saved[Ints]  # as in the layout, but with each context's counted exits first
    counted: Saved[Bools]  # by row
    starts: Saved[Ints]  # how many episodes began at each of the root's positions
    hidden: Saved[Bools]  # by variable: whether it is kept from every agent
