"""The traits of an entrant: those of another agent, with one change (thesis 4.1, 6.7.3)."""

import numpy as np

from domains.space import View
from economy.protocol.members import Traits


def mutated(traits: Traits, thrives: bool, step: float, random: np.random.Generator) -> Traits:
    """A copy of one that has failed bids more warily. Otherwise its margin moves a step either
    way, or one of a learner's rates is halved or doubled."""
    if not thrives:
        return traits._replace(margin=max(traits.margin, 0.0) + step)
    way, is_learner = random.choice([-1.0, 1.0]), traits.guest is None and not traits.plans
    gene = str(random.choice(["margin", "c_alpha", "c_epsilon"])) if is_learner else "margin"
    if gene == "c_alpha":
        return traits._replace(c_alpha=traits.c_alpha * 2 ** float(way))
    if gene == "c_epsilon":
        return traits._replace(c_epsilon=traits.c_epsilon * 2 ** float(way))
    return traits._replace(margin=traits.margin + float(way) * step)


def neighbours(view: View, whole: View, thrives: bool, doubts: bool) -> list[list[View]]:
    """The views for copies of an agent to try, in order: one variable fewer, one more, the whole.

    Fewer comes first, since such a copy can start from what its parent has learned. The order is
    the reverse if the parent `doubts` its view, having seen what looks like chance. One that has
    failed sees too little, if anything, so its view is only widened.
    """
    narrower = [tuple(each for each in view if each != place) for place in view if thrives]
    wider = [tuple(sorted({*view, place})) for place in whole if place not in view]
    return [narrower, wider, [whole]][:: 1 if thrives and not doubts else -1]


def random_view(whole: View, random: np.random.Generator) -> View:
    """Every subset is as likely as any other."""
    return tuple(place for place in whole if random.random() < 0.5)
