"""Which lines depend on what, so that a plan can look again at just the choices that have moved."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Ints, Records, allocating, helper, inlined, kernel
from economy.agents.entries import BITS, ENDS, NONE, Entries, as_bit, members, position_after
from economy.agents.forecast import Forecast
from economy.protocol.messages import CALL, LEAVE, NOWHERE, Terms

EVERY_SLOT = -1

# A line or a position, and the set of its slots that depend on something.
LINK = np.dtype([("to", np.int32), ("slots", np.int32)])


class Links(NamedTuple):
    """Those of source `s` are `links[first[s]:first[s + 1]]`."""

    first: Ints
    links: Records


class Dependents(NamedTuple):
    """What follows from an agent's terms alone."""

    by_quote: Links
    by_line: Links  # through choices that lead straight to a line


@inlined
def linked(links: Links, source: int) -> Records:
    return links.links[links.first[source] : links.first[source + 1]]


@helper
def has_slot(slots: int, slot: int) -> bool:
    return bool(slots >> (slot & BITS - 1) & 1)


def dependents_of(terms: Terms) -> Dependents:
    return Dependents(_links(terms, terms.quotes, True), _links(terms, len(terms.choices), False))


@allocating
def _links(terms: Terms, sources: int, by_quote: bool) -> Links:
    """To lines from quotes, or else to positions from lines."""
    first, links = np.zeros(sources + 2, np.int32), np.empty(0, LINK)
    for is_filling in (False, True):
        for line in range(len(terms.choices)):
            position = line % terms.width
            for slot, choice in enumerate(terms.choices[line]):
                source = choice.target if choice.kind == (CALL if by_quote else LEAVE) else NOWHERE
                if not by_quote and choice.kind == CALL:
                    source = choice.resume
                if source == NOWHERE:
                    continue
                source += (line - position) * (not by_quote)
                if is_filling:
                    link = links[first[source + 1]]
                    link.to, link.slots = line if by_quote else position, as_bit(slot)
                first[source + 2 - is_filling] += 1
        if not is_filling:
            links = _room_for(first)
    return Links(first[:-1], links)


@allocating
def _room_for(first: Ints) -> Records:
    """Turn counts into running totals, and make room for them all."""
    for source in range(1, len(first)):
        first[source] += first[source - 1]
    return np.empty(first[-1], LINK)


@allocating
def links_of(terms: Terms, entries: Entries, forecast: Forecast) -> Links:
    """For each position, the other positions from which an action is expected to lead to it."""
    first, links = np.zeros(terms.width + 2, np.int32), np.empty(0, LINK)
    for is_filling in (False, True):
        latest = np.full(terms.width, NONE, np.int32)  # one link serves all of a position's actions
        for position in range(terms.width):
            for action, entry in enumerate(entries.at[position]):
                if entry == NONE:
                    continue
                for place in range(forecast.spans[entry].first, forecast.spans[entry].stop):
                    reached = _moves_to(terms, position, forecast.prospects[place].shift)
                    if reached == NONE:
                        continue
                    is_new, latest[reached] = latest[reached] != position, position
                    first[reached + 2 - is_filling] += is_new
                    if is_filling:
                        link = links[first[reached + 1] - 1]
                        link.slots = entries.slots[action] | link.slots * (not is_new)
                        link.to = position
        if not is_filling:
            links = _room_for(first)
    return Links(first[:-1], links)


@kernel
def links_cover(
    by_action: Links, terms: Terms, entries: Entries, forecast: Forecast, chosen: Ints
) -> bool:
    """Whether they still hold all that these entries lead to. A link too many does no harm."""
    for entry in chosen:
        span, slots = forecast.spans[entry], entries.slots[entries.action[entry]]
        for prospect in forecast.prospects[span.first : span.stop]:
            for position in members(entries.positions, entry):
                reached = _moves_to(terms, position, prospect.shift)
                is_linked = reached == NONE
                for link in linked(by_action, max(reached, 0)):
                    is_linked |= link.to == position and link.slots & slots == slots
                if not is_linked:
                    return False
    return True


@helper
def _moves_to(terms: Terms, position: int, shift: int) -> int:
    """NONE unless an outcome leads to another position."""
    reached = NONE if shift == ENDS else position_after(terms, position, shift)
    return NONE if reached == position else reached
