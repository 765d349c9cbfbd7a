"""From settings to an economy."""

from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Literal, cast

import numpy as np

from domains.domain import Domain
from domains.errors import EhqError
from domains.hierarchy import Hierarchy
from domains.sampling.replay import Pinned
from domains.space import MAX_LISTED
from economy.learning.snapshots import Snapshot
from economy.protocol.contexts import Contexts
from economy.protocol.extensions import Extensions
from economy.protocol.members import Traits
from economy.protocol.reach import Met
from economy.protocol.rules import Rules, roster
from economy.protocol.trader import Trader
from economy.runtime import Blueprint, Economy, LocalEconomy, warm_up
from economy.world.book import most_pages
from economy.world.hooks import Hooks
from ehq_market.config.population import Recruit, competing_subtasks, recruits_for
from ehq_market.config.settings import Settings
from ehq_market.running.census import record_of
from ehq_market.running.compatibility import require_compatible
from ehq_market.running.engines import Engine, OnStart, Setup
from ehq_market.running.free_memory import free_bytes
from ehq_market.running.reuse import warm_starts_for

STATES_PER_WORLD, POSITIONS_PER_WORLD = 64, 16
LIVE_WORLDS = 64  # since one call asks a live agent, or the root of effectors, about all of them
SIMULATED_WORLDS = 64  # that a run grows to, so that there are steps to take in parallel
ACTOR_BYTES = 130 * 2**20  # a process with Ray, NumPy and numba loaded


class MarketSetup(Setup):
    """An economy that has been checked and laid out, and can be started any number of times."""

    def __init__(
        self,
        domain: Domain,
        settings: Settings,
        extensions: Extensions | None = None,
        is_under_way: bool = False,
    ) -> None:
        if settings.runtime == "ray":
            from actors.cluster import prepare

            prepare(settings.address)
        hierarchy, simulator = domain.hierarchy, domain.simulator
        source = domain.source if simulator is None else Pinned.of(simulator, hierarchy)
        usual = Traits()
        settings = settings.with_defaults(
            cooling=Rules.cooling,
            minimum=Rules.minimum,
            c_alpha=usual.c_alpha,
            c_epsilon=usual.c_epsilon,
            subsidy_table=usual.subsidy_table,
            all_states=usual.all_states,
        )
        recruits = recruits_for(hierarchy, settings)
        rules = _rules(hierarchy, settings, recruits, extensions or Extensions())
        contexts = Contexts(hierarchy, _met(domain, rules))
        worlds = settings.worlds or default_worlds(domain, contexts, rules)
        if simulator is None or settings.worlds:
            self.settings, rules = (
                settings.with_defaults(worlds=worlds),
                replace(rules, worlds=worlds),
            )
        else:
            self.settings = settings
            rules = replace(rules, worlds=SIMULATED_WORLDS, fewest_worlds=worlds)
        require_compatible(domain, rules)
        self.blueprint = Blueprint(contexts, source, rules)
        self.measured = domain.measured_on or simulator
        members = roster(hierarchy, rules)
        agents = [record_of(member, hierarchy) for member in members]
        self.agents = agents
        self._require_memory()
        built_in = [member for member in members if member.traits.guest is None]
        sources = zip(built_in, (each.reuse for own in recruits for each in own), strict=True)
        heirs = [(member, path) for member, path in sources if path and not is_under_way]
        self.warm_starts: dict[int, Snapshot] = {}
        for seat, (origin, self.warm_starts[seat]) in warm_starts_for(
            contexts, rules, heirs
        ).items():
            agents[seat] = agents[seat].model_copy(update={"origin": origin})

    def start(self, on_start: OnStart = None) -> Engine:
        warm_up(self.blueprint)  # before any actor starts, so that they only load the result
        with ExitStack() as on_failure:
            economy = on_failure.enter_context(closing(self._economy(on_start)))
            if self.warm_starts:
                economy.inherit(self.warm_starts)
            on_failure.pop_all()
        return economy

    def _economy(self, on_start: OnStart) -> Economy:
        settings = self.settings
        if settings.runtime == "local":
            return LocalEconomy(self.blueprint)
        from actors.runtime import RayEconomy

        return RayEconomy(
            self.blueprint,
            self.measured,
            address=settings.address,
            agents_per_actor=settings.agents_per_actor,
            timeout=settings.timeout,
            on_start=on_start or (lambda ready, actors: None),
        )

    def _require_memory(self) -> None:
        """This visits a cluster that is to be joined, so a wrong one leaves no run folder."""
        settings, (contexts, _, rules) = self.settings, self.blueprint
        agents = len(self.agents)
        hosts = -(-agents // settings.agents_per_actor)
        actors, free, where = hosts + 1, free_bytes(), "is free"
        if settings.runtime == "ray":
            from actors.runtime import room_on_cluster

            if room := room_on_cluster(self.blueprint, hosts, settings.address, settings.timeout):
                (actors, free), where = room, "the cluster's nodes have for them"
        tables, pages = 0, most_pages(contexts, rules.contextual)
        for subtask, population in enumerate(rules.populations):
            positions, slots = contexts.layout.subtasks[subtask][["positions", "slots"]].tolist()
            lines = len(contexts.sheets(subtask, rules.contextual)) * positions
            # Two books and two plans, or three tables, for each line, and a checkpoint's copy.
            resting = max(sum(each.plans for each in population) - int(pages[subtask]), 0)
            tables += (len(population) - resting) * lines * (160 + 32 * slots)
        need = f"more than the {free / 2**30:.1f} GB that {where}"
        if tables > free:
            raise EhqError(f"the tables of {agents:,} agents need {need}: use fewer --agents")
        if settings.runtime == "ray" and tables + actors * ACTOR_BYTES > free:
            raise EhqError(
                f"{actors:,} processes need {need}: pack the agents into fewer, as with "
                f"--agents-per-actor {-(-agents // 8)}"
            )


def _met(domain: Domain, rules: Rules) -> Met | None:
    """The starts, if the layout may follow what is reached. Only planners can take new terms."""
    everyone = [traits for population in rules.populations for traits in population]
    if rules.extensions.agents or not all(each.plans and not each.live for each in everyone):
        return None
    if domain.effectors or rules.indirect_subsidies:
        return None
    if domain.starts is not None:
        return Met.at_first(domain.hierarchy, domain.starts.states)
    # A simulator's starts are met one by one, so it is spared that if it can be.
    is_small = len(domain.space) <= MAX_LISTED
    return None if is_small else Met.at_first(domain.hierarchy, np.zeros(0, np.int64))


def _rules(
    hierarchy: Hierarchy, settings: Settings, recruits: list[list[Recruit]], extensions: Extensions
) -> Rules:
    if settings.rent is not None and not (settings.endowment or settings.competing_views):
        raise EhqError("rent needs an endowment to be paid from")
    return Rules(
        cast(Literal["planner", "ehq", "rehq"], settings.algorithm),
        tuple(tuple(each.traits for each in own) for own in recruits),
        seed=settings.seed,
        lockstep=settings.lockstep,
        extensions=_vetted(extensions, settings, [node.name for node in hierarchy.subtasks]),
        auction=settings.auction,
        lots=not settings.no_lots,
        keeps_all_bids=settings.all_bids,
        endowment=settings.endowment,
        rent=settings.rent,
        competing=competing_subtasks(hierarchy, settings),
        allow_unsafe=settings.allow_unsafe,
        indirect_subsidies=settings.indirect_subsidies,
        cooling=settings.cooling or Rules.cooling,
        minimum=settings.minimum or Rules.minimum,
        subsidies_from=settings.subsidies_from,
    )


def _vetted(extensions: Extensions, settings: Settings, subtasks: list[str]) -> Extensions:
    for name, kinds in extensions.agents.items():
        if name not in subtasks[1:]:
            raise EhqError(
                f"agents can join {', '.join(subtasks[1:]) or 'no subtask'}, not {name!r}"
            )
        listed = kinds if isinstance(kinds, list | tuple) else [None]
        if not all(isinstance(kind, type) and issubclass(kind, Trader) for kind in listed):
            raise EhqError(f"the agents for {name} must be a list of subclasses of Trader")
    if extensions.subsidy is not None and settings.algorithm != "ehq":
        raise EhqError(
            "a subsidy rule needs the algorithm ehq: rehq pays none, and a planner's prices hold "
            "only if its subsidies leave it indifferent between exits"
        )
    if extensions.auction is not None and settings.auction != "first":
        raise EhqError("the extensions have an auction rule of their own: leave auction out")
    Hooks(extensions)  # so that a rule that cannot be compiled is refused before anything starts
    return extensions


def default_worlds(domain: Domain, contexts: Contexts, rules: Rules) -> int:
    """Enough that a round carries much news, and few enough that little play is wasted."""
    worlds = len(domain.space) // STATES_PER_WORLD
    most = 128 if rules.contextual else 1024  # planners' explorers all seek the same tries
    if contexts.met is not None:  # most states are never met, and a round takes long to plan
        worlds, most = int(contexts.layout.subtasks["seen"].max()) // POSITIONS_PER_WORLD, 1024
    if domain.effectors or any(member.traits.live for member in roster(domain.hierarchy, rules)):
        worlds = max(worlds, LIVE_WORLDS)
    return min(1 << (worlds or 1).bit_length() - 1, most if domain.simulator is None else 16)
