"""The settings that effectors and indirect subsidies cannot be combined with."""

from domains.domain import Domain
from domains.errors import EhqError
from economy.protocol.extensions import Extensions
from economy.protocol.rules import Rules
from economy.world.opening import MAX_TURNS


def require_compatible(domain: Domain, rules: Rules) -> None:
    everyone = [traits for population in rules.populations for traits in population]
    in_use = {
        "your own agents and rules": rules.extensions != Extensions(),
        "agents of different kinds": any(each.kind != rules.kind for each in everyone),
        "all_states": any(each.all_states for each in everyone),
        "an endowment or competing views": rules.has_turnover,
    }
    if rules.indirect_subsidies:
        if domain.hierarchy.indirect is None:
            raise EhqError(
                f"indirect_subsidies: no subtask of {domain.name} says what it would pay for; "
                "give one a pays_for"
            )
        _refuse("indirect subsidies", in_use | {"effectors": domain.effectors is not None})
    if effectors := domain.hierarchy.effectors:
        in_use |= {
            f"the algorithm {rules.kind}, whose agents make no forecasts": not rules.contextual,
            "live agents": any(each.live for each in everyone),
            "agents' own views": any(each.view is not None for each in everyone),
            "several roots": rules.roots_compete,
            f"over {MAX_TURNS:,} of them in all worlds": len(effectors.starts) * rules.worlds
            > MAX_TURNS,
        }
        _refuse("effectors", in_use)


def _refuse(feature: str, in_use: dict[str, bool]) -> None:
    for other in filter(in_use.get, in_use):
        raise EhqError(f"{feature} cannot be combined with {other}")
