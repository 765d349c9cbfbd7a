"""The settings of a run. One model gives the flags, their help, TOML keys and `run`'s keywords."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from domains.errors import EhqError
from ehq_market.config.counts import Count, Share, Written

MAX_WORLDS = 16_384
MAX_AGENTS = 10_000
MAX_MONEY = 10**12  # a transfer holds 4.6 times as much
STEP_CAP = 20_000_000  # for a run with no budget that does not settle

Algorithm = Literal[
    "planner",
    "ehq",
    "rehq",
    "q",
    "rmax",
    "hsmq",
    "maxq",
    "hamq",
    "alisp",
    "hocq",
    "hexq",
    "crm",
    "hrm",
]
Runtime = Literal["ray", "local"]
MARKETS = ("planner", "ehq", "rehq")
FOR_MACHINES = ("crm", "hrm")

OF_THE_TASK = {"option", "reset_option", "discount"}
_EVERYONE = {"algorithm", "discover", "steps", "seed", "runtime", "allow_unsafe"} | OF_THE_TASK
_EVERYONE |= {"tolerance", "measure_every", "measure_episodes", "pauses"}
# These name subtasks or change who is in the market, so they need the domain's own hierarchy.
OPEN_ECONOMY = {"population", "endowment", "rent", "competing_views", "reuse"}
LEARNERS_SETTINGS = {"c_alpha", "c_epsilon", "subsidy_table", "all_states"}
_MARKET = {"agents", "worlds", "address", "agents_per_actor", "timeout", "lockstep"}
_MARKET |= {"auction", "bidding", "firms", "no_lots", "live", "all_bids"} | OPEN_ECONOMY
_RATES = {"cooling", "c_alpha", "c_epsilon"}
_SUBSIDIES = {"minimum", "subsidies_from", "subsidy_table", "indirect_subsidies"}
_CENTRAL = _RATES | {"initial_value"}
_DEPTHS = {"search_depth", "merge_depth", "combine_depth"}
# The settings that each algorithm reads, besides those that everyone does.
_READS: dict[str, set[str]] = {
    "planner": _MARKET | {"indirect_subsidies"},
    "ehq": _MARKET | _RATES | _SUBSIDIES | {"all_states"},
    "rehq": _MARKET | _RATES | {"all_states"},
    "q": _CENTRAL,
    "rmax": {"initial_value", "tries"},
    "hsmq": _CENTRAL,
    "maxq": _CENTRAL | {"pseudo_reward", "greedy_execution"},
    "hamq": _CENTRAL,
    "alisp": _CENTRAL,
    "hocq": _CENTRAL,
    "crm": _CENTRAL,
    "hrm": _CENTRAL,
    "hexq": _CENTRAL | _DEPTHS | {"greedy_execution"},
}


def _words(value: object) -> object:
    """Turn `3` or `{"Navigate": 8}` into the words that the command line would have given."""
    if isinstance(value, Mapping):
        return [f"{key}={json.dumps(each, default=str)}" for key, each in value.items()]
    if isinstance(value, list | tuple):
        return [word for each in value for word in _words(each)]  # type: ignore[attr-defined]
    return [str(value)]


def _absolute(value: object) -> object:
    """So that the recorded settings repeat a run from anywhere."""
    return str(Path(value).absolute()) if isinstance(value, str | Path) else value


Words = Annotated[list[str], BeforeValidator(_words)]
Names = Annotated[
    list[str], BeforeValidator(lambda each: [each] if isinstance(each, str) else each)
]
Folder = Annotated[str, BeforeValidator(_absolute)]
Bidding = Literal["truthful", "learned"]


class Cohort(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Some like agents of one subtask. What it leaves open is as in the run's settings."""

    count: Count = Field(default=1, ge=1)
    kind: Literal["planner", "ehq", "rehq"] | None = None
    sees: Names | None = None  # some of the variables that the subtask sees
    margin: float = Field(default=0.0, ge=-MAX_MONEY, le=MAX_MONEY)  # taken off every bid
    bidding: Bidding | None = None
    firm: str | None = Field(default=None, min_length=1)
    enters: Count = Field(default=0, ge=0, lt=2**62)  # the step
    reuse: Folder | None = None
    c_alpha: float | None = Field(default=None, gt=0)
    c_epsilon: float | None = Field(default=None, gt=0)
    subsidy_table: bool | None = None
    all_states: bool | None = None


def _cohorts(value: object) -> object:
    """Let a lone cohort stand for a list of one, and keys be spelled with hyphens."""
    cohorts = [value] if isinstance(value, dict | Cohort) else value
    if not isinstance(cohorts, list):
        return value
    return [
        _as_keywords(each, "population") if isinstance(each, dict) else each for each in cohorts
    ]


Cohorts = Annotated[list[Cohort], BeforeValidator(_cohorts)]


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    algorithm: Algorithm = Field("planner", description="The kind of learner.")
    discover: bool = Field(False, description="Find a hierarchy with HEXQ, and learn on that one.")
    agents: Words = Field(
        ["2"], description="N agents for each subtask but the root, or SUBTASK=N. Repeatable."
    )
    population: dict[str, Cohorts] = Field(
        {}, description="Unlike agents, by subtask. Give them in a --config file."
    )
    auction: Literal["first", "second"] = Field(
        "first", description="The price that a winner pays: its own bid, or the next highest."
    )
    bidding: Bidding = Field(
        "truthful", description="Whether agents bid their quotes, or learn a margin."
    )
    no_lots: bool = Field(
        False, description="Give no contract by lot. An agent that is outbid then cannot learn."
    )
    live: bool = Field(False, description="Ask the built-in agents for each bid and each choice.")
    all_bids: bool = Field(False, description="Keep every losing bid, and not only a sample.")
    indirect_subsidies: bool = Field(
        False, description="Let subtasks pay earlier ones directly, for what their pays_for lists."
    )
    endowment: float | None = Field(
        None,
        gt=0,
        le=MAX_MONEY,
        description="Funds for each agent. One that loses them makes way for an entrant.",
    )
    rent: float | None = Field(
        None,
        ge=0,
        le=MAX_MONEY,
        description="Paid for each table entry at each tender. Needs an endowment.",
    )
    competing_views: Names = Field(
        [], description="A subtask whose agents start with random views, and evolve. Repeatable."
    )
    firms: bool = Field(
        False, description="Make the Nth agents of all subtasks one firm, sharing what they learn."
    )
    reuse: Folder | None = Field(None, description="A run whose trained agents enter this one.")
    worlds: Count | None = Field(
        None,
        ge=1,
        le=MAX_WORLDS,
        description="Episodes played at once; chosen from the task's size.",
    )
    steps: Count | None = Field(
        None, ge=1, lt=2**62, description="Steps to take. Without it, learn until settled."
    )
    pauses: list[Count] = Field(
        [], description="Steps at which earlier budgets ended. `resume` records them, for repeats."
    )
    tolerance: Share | None = Field(
        None,
        ge=0,
        lt=1,
        description="How near the optimum counts as solved, as in 0.05 or 5%; 1% under chance.",
    )
    measure_every: Count | None = Field(
        None, ge=1, description="Measure the policy only once in so many steps."
    )
    measure_episodes: Count | None = Field(
        None,
        ge=2,
        le=10**7,
        description="Roll-outs for each measurement, where the value is not exact.",
    )
    seed: Count = Field(0, ge=0, lt=2**63, description="Decides every random draw.")
    option: Words = Field([], description="An option of the domain, as KEY=VALUE. Repeatable.")
    reset_option: Words = Field(
        [], description="gym: an option of the environment's reset, as KEY=VALUE. Repeatable."
    )
    discount: float | None = Field(
        None, gt=0, le=1, description="gym: the discount for each step; 1 by default."
    )
    runtime: Runtime = Field(
        "ray", description="Run each agent as a Ray actor, or all in this process."
    )
    address: str | None = Field(
        None,
        description="A Ray cluster to join: HOST:PORT, auto, or local for a private one. "
        "By default, RAY_ADDRESS.",
    )
    agents_per_actor: Count = Field(1, ge=1, description="Pack this many agents into one process.")
    timeout: float = Field(
        300.0, gt=0, description="Seconds to wait on Ray for an agent, a simulator or the cluster."
    )
    allow_unsafe: bool = Field(False, description="Run although a subtask sees too little.")
    cooling: Literal["visits", "global"] | None = Field(
        None, description="Let t count each entry's visits, or all steps taken."
    )
    c_alpha: float | None = Field(None, gt=0, description="alpha = 1 / (1 + t / C_ALPHA).")
    c_epsilon: float | None = Field(None, gt=0, description="epsilon = 1 / (1 + t / C_EPSILON).")
    minimum: Literal["seen", "all"] | None = Field(
        None, description="ehq: the exits over which a schedule's minimum is taken."
    )
    subsidies_from: Count = Field(0, ge=0, description="ehq: pay no subsidy before this step.")
    subsidy_table: bool | None = Field(
        None, description="ehq: keep the expected subsidy in a table of its own, Q_S."
    )
    all_states: bool | None = Field(
        None,
        description="ehq, rehq: learn from all states that a child passes through.",
    )
    lockstep: bool = Field(False, description="Let agents learn after every step of every world.")
    initial_value: float | None = Field(
        None, description="Central learners: what an untried choice is taken to be worth."
    )
    tries: Count | None = Field(
        None, ge=1, le=10**6, description="rmax: samples of an action before it is trusted."
    )
    pseudo_reward: Words = Field(
        [], description="maxq: SUBTASK:VARIABLE=VALUE,...:AMOUNT, for ending there. Repeatable."
    )
    greedy_execution: bool = Field(
        False, description="maxq, hexq: choose afresh from the root after every step."
    )
    search_depth: Count | None = Field(
        None, ge=0, description="hexq: levels searched to value a state; all by default."
    )
    merge_depth: Count | None = Field(
        None, ge=0, description="hexq: depth of the test for merging regions; exact by default."
    )
    combine_depth: Count | None = Field(
        None, ge=0, description="hexq: depth of the test for combining exits; none by default."
    )

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise EhqError(explain(error)) from None

    @classmethod
    def of_task(
        cls,
        option: list[str] | None,
        reset_option: list[str] | None,
        discount: float | None,
        **others: Any,
    ) -> Self:
        """From the flags that say what the task is, which every command on a domain has."""
        words = {"option": option or [], "reset_option": reset_option or []}
        return cls.of({**words, "discount": discount, **others})

    @property
    def reads(self) -> set[str]:
        """The settings that have an effect on this algorithm."""
        return _EVERYONE | _READS[self.algorithm]

    @property
    def cohorts(self) -> list[Cohort]:
        return [cohort for own in self.population.values() for cohort in own]

    @property
    def ignored(self) -> list[str]:
        """The settings that have been changed although this algorithm does not read them."""
        changed = self.model_dump(exclude_defaults=True)
        if self.worlds == 1:  # which is what a central learner plays
            del changed["worlds"]
        return [name for name in changed if name not in self.reads]

    def with_defaults(self, **defaults: Any) -> Self:
        """A copy in which these fill in the settings that it reads and that were left open."""
        chosen = self.model_dump(include=set(defaults), exclude_none=True)
        usable = {name: value for name, value in defaults.items() if name in self.reads}
        return self.model_copy(update=usable | chosen)

    @property
    def options(self) -> dict[str, Any]:
        """The domain's options."""
        return {key.replace("-", "_"): value for key, value in map(_pair, self.option)}

    @property
    def gym_keywords(self) -> dict[str, Any]:
        """Those of `find_domain` that are for a `gym:` task, if they were given."""
        given = {"discount": self.discount, "reset_options": dict(map(_pair, self.reset_option))}
        return {name: value for name, value in given.items() if value}


def _pair(word: str) -> tuple[str, Any]:
    """An option's key and value. The value is read as JSON if it can be, else as text."""
    key, equals, text = word.partition("=")
    if not (key and equals):
        raise EhqError(f"an option is written KEY=VALUE, not {word!r}")
    try:
        return key.strip(), json.loads(text.lower() if text in ("True", "False") else text)
    except json.JSONDecodeError:
        return key.strip(), text


def explain(error: ValidationError) -> str:
    """The first problem, in one line."""
    problem = error.errors()[0]
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        fields = (Cohort if name.startswith("population.") else Settings).model_fields
        return f"there is no setting {name!r}; there are {', '.join(fields)}"
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{name} {message}, not {problem['input']!r}"


def read_config(path: Path) -> dict[str, Any]:
    """A TOML file's keys, which may be spelled as flags are or as keywords are."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=Written)
    except OSError as error:
        raise EhqError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise EhqError(f"{path} is not UTF-8 text, as TOML must be: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise EhqError(f"{path} is not valid TOML: {error}") from None
    return _as_keywords(values, path)


def _as_keywords(values: Mapping[str, Any], source: object) -> dict[str, Any]:
    keywords = {key.replace("-", "_"): value for key, value in values.items()}
    if len(keywords) < len(values):
        raise EhqError(f"{source} gives one setting twice, with a hyphen and with an underscore")
    return keywords


def merged(config: Mapping[str, Any], given: Mapping[str, Any]) -> Settings:
    """Settings from a file with others on top. Populations and options are merged name by name."""
    lists = {
        key: _words([config[key], given[key]])
        for key in ("agents", "option", "reset_option")
        if key in config and key in given
    }
    populations = [each["population"] for each in (config, given) if "population" in each]
    if len(populations) == 2 and all(isinstance(each, dict) for each in populations):
        lists["population"] = populations[0] | populations[1]
    return Settings.of({**config, **given, **lists})
