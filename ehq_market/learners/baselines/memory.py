"""All that a central learner holds, as arrays that kernels update in place."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints, Record, Records, helper
from domains.compiler import MAX_DEPTH
from economy.learning.cooling import cooled
from economy.learning.episodes import EPISODE
from economy.learning.exploring import EFFORT, TRACK
from ehq_market.learners.baselines.schema import NONE, Schema
from ehq_market.learners.learner import JOURNAL

# The update rules.
SEMI_MARKOV, DECOMPOSED, CHOICE_POINTS, MODEL = range(4)

BETWEEN_EPISODES = -1  # in place of a depth
TRAIL = 1 << 14  # the latest steps, from which a finished call is learned for every state
SIGHTED = 65_521  # states: a prime, since those that are alike modulo this share a place
C_ALPHA_UNDER_CHANCE = 15.0

STATUS = np.dtype(
    [
        # Settings.
        ("rule", np.int64),
        ("horizon", np.int64),
        ("tries", np.int64),  # of rmax; 0 lets it choose
        ("discount", np.float64),
        ("c_alpha", np.float64),  # 0 lets it choose
        ("c_epsilon", np.float64),  # 0 for no random choices
        ("initial_value", np.float64),  # NaN lets it follow the rewards
        ("by_visits", np.bool_),
        # As `Phases` has them.
        ("explorer", np.int64),
        ("allowance", np.int64),
        ("charge", np.float64),
        # The run.
        ("random", np.uint64),
        ("steps", np.int64),
        ("episodes", np.int64),
        ("closed", np.int64),  # rows of the journal
        ("returns", np.float64),  # under a discount, the sum over the episodes that are over
        ("scale", np.float64),  # the largest reward in size so far
        ("drift", np.float64),  # how far values have moved, since it was last handed over
        ("first_tries", np.int64),  # likewise
        ("stake", np.float64),  # the value of the latest start
        ("has_free_steps", np.bool_),
        ("stochastic", np.bool_),  # whether any action has shown two outcomes
        ("disproved", np.int64),  # a job that has just turned out to be no funnel, or 0
        # The episode.
        ("state", np.int64),
        ("depth", np.int64),  # of the frame in control
        ("chooser", np.int64),  # the shallowest frame that chose at this step
        ("taker", np.int64),  # the frame that takes this step's action
        ("began", np.int64),
        ("reward", np.float64),
        ("discounted", np.float64),  # its return so far, if there is a discount
        ("stamp", np.int64),  # numbers the evaluations
        ("stale", np.bool_),  # whether the verdicts must be renewed before the next choice
    ],
    align=True,
)

# A job under way, and the decision that it is carrying out.
FRAME = np.dtype(
    [
        ("context", np.int64),
        ("slot", np.int64),
        ("choice", np.int64),
        ("state", np.int64),
        ("began", np.int64),
        ("greedy_since", np.int64),  # the step after a callee last chose at random
        ("earned", np.float64),  # since it began, discounted; kept by SEMI_MARKOV alone
    ],
    align=True,
)

# A context's best choice in the state last evaluated.
VERDICT = np.dtype(
    [
        ("stamp", np.int64),
        ("line", np.int64),
        ("first_choice", np.int64),
        ("slot", np.int64),  # NONE at a dead end
        ("entry", np.int64),
        ("inside", np.float64),  # Q_V + Q_C
        ("outside", np.float64),  # Q_E
    ]
)

# A learner that does not decompose its values keeps the whole of Q in `q_c`.
ENTRY = np.dtype([("q_c", np.float64), ("q_e", np.float64), ("tries", np.int64)])
LEAF = np.dtype([("q_v", np.float64), ("tries", np.int64)])
LINE = np.dtype([("visits", np.int64), ("value", np.float64)])
EXIT = np.dtype([("line", np.int64), ("weight", np.float64)])
STEP = np.dtype([("state", np.int64), ("chooser", np.int64)])
# The first outcome of an action in a state, `origin`. Before it, the reward is NaN.
SIGHTING = np.dtype([("origin", np.int64), ("state", np.int64), ("reward", np.float32)], align=True)
TARGET = -1  # a spare entry, in which each update's target is put together

# One outcome of an entry. Links count from 1, so that zeroed memory is empty.
EDGE = np.dtype(
    [
        ("origin", np.int64),
        ("successor", np.int64),  # a line, or NONE if the episode ends
        ("times", np.int64),
        ("reward", np.float64),  # their mean
        ("next_out", np.int64),
        ("next_in", np.int64),
    ]
)
AGENDA = np.dtype(
    [
        ("edges", np.int64),
        ("head", np.int64),
        ("waiting", np.int64),
        ("tries", np.int64),  # after which an action is known
        ("optimism", np.float64),  # what it is worth until then
    ],
    align=True,
)


class Model(NamedTuple):
    """R-max's counts, and the lines whose values are out of date."""

    agenda: Records
    edges: Records
    first_out: Ints  # by entry
    first_in: Ints  # by line
    queue: Ints
    queued: Ints


class Memory(NamedTuple):
    status: Records
    entries: Records
    leaves: Records
    lines: Records
    exits: Records  # (entries, exits kept): HOCQ's distributions
    optimism: Floats  # by anchor: the largest reward within it
    blanks: Records  # by context: an entry that is yet to be tried
    sightings: Records  # (states, actions)
    tracks: Records  # by choice
    efforts: Records  # by context
    entrances: Ints  # by context: the state in which it last began
    verdicts: Records
    pending: Ints  # the contexts still to evaluate
    frames: Records
    trail: Records
    journal: Records


def blank_memory(
    schema: Schema,
    status: Records,
    blanks: Records,
    leaves: int,
    sites: tuple[int, int],
    exits_kept: int,
) -> Memory:
    """`sites` has the numbers of states and of actions."""
    contexts, entries = schema.contexts, np.append(blanks[schema.owners], np.zeros(1, ENTRY))
    sightings = np.zeros((min(sites[0], SIGHTED), sites[1]), SIGHTING)
    sightings["reward"] = np.nan
    tracks = np.zeros(len(schema.choices), TRACK)
    tracks["distance"][schema.choices["entry"] == NONE] = np.inf
    return Memory(
        status,
        entries=entries,
        leaves=np.zeros(leaves, LEAF),
        lines=np.zeros(len(schema.lines), LINE),
        exits=np.zeros((len(entries), exits_kept), EXIT),
        optimism=np.zeros(len(contexts)),
        blanks=blanks,
        sightings=sightings,
        tracks=tracks,
        efforts=np.zeros(len(contexts), EFFORT),
        entrances=np.zeros(len(contexts), np.int64),
        verdicts=np.zeros(len(contexts), VERDICT),
        pending=np.zeros(len(contexts), np.int64),
        frames=np.zeros(MAX_DEPTH + 1, FRAME),
        trail=np.zeros(TRAIL, STEP),
        journal=np.zeros(JOURNAL, EPISODE),
    )


def blank_model(entries: int, lines: int) -> Model:
    first_in, queue, queued = np.zeros((3, lines), np.int64)
    edges, first_out = np.zeros(entries + 1, EDGE), np.zeros(entries, np.int64)
    return Model(np.zeros(1, AGENDA), edges, first_out, first_in, queue, queued)


@helper
def alpha_after(status: Record, tries: int) -> float:
    """Unless it is told otherwise, a learner averages only once it has seen the need."""
    if status.c_alpha == 0 and not status.stochastic:
        return 1.0
    time = tries if status.by_visits else status.steps
    # Under a discount, an error fades only as time ** (-c_alpha / horizon).
    horizon = min(discount_horizon(status), status.steps / status.episodes)
    return cooled(time, status.c_alpha or max(C_ALPHA_UNDER_CHANCE, horizon))


@helper
def discount_horizon(status: Record) -> float:
    """The steps over which a discount makes a reward fade; 0 if there is none."""
    return 1 / (1 - float(status.discount)) if status.discount < 1 else 0.0


@helper
def epsilon_after(status: Record, visits: int) -> float:
    return cooled(visits if status.by_visits else status.steps, status.c_epsilon)


@helper
def scale_of(status: Record) -> float:
    return float(status.scale) if status.scale > 0 else 1.0


@helper
def floor_of(memory: Memory) -> float:
    """The value of a dead end: below that of any sensible way to finish."""
    return -scale_of(memory.status[0]) * (1000 + len(memory.lines))
