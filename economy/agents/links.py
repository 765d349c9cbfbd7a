"""Which lines depend on what, so that a plan can look again at just the choices that have moved."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Ints, Records, allocating, helper, inlined
from economy.agents.entries import BITS, ENDS, NONE, Entries, as_bits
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
    choices = terms.choices
    callers, slots = np.nonzero(choices["kind"] == CALL)
    by_quote = _links(choices["target"][callers, slots], callers, slots, terms.quotes)
    onward = np.where(choices["kind"] == LEAVE, choices["target"], choices["resume"])
    lines, slots = np.nonzero(onward != NOWHERE)
    sources = lines - lines % terms.width + onward[lines, slots]
    by_line = _links(sources, lines % terms.width, slots, len(choices))
    return Dependents(by_quote, by_line)


def _links(sources: Ints, to: Ints, slots: Ints, count: int) -> Links:
    order, links = np.argsort(sources, kind="stable"), np.zeros(len(sources), LINK)
    links["to"], links["slots"] = to[order], as_bits(slots[order])
    first = np.concatenate([[0], np.cumsum(np.bincount(sources, minlength=count))])
    return Links(first.astype(np.int32), links)


@allocating
def links_of(entries: Entries, forecast: Forecast, seen: Ints) -> Links:
    """For each position, the other positions from which an action is expected to lead to it."""
    first, links = np.zeros(len(seen) + 3, np.int32), np.empty(0, LINK)
    for is_filling in (False, True):
        latest = np.full(len(seen), NONE, np.int32)  # one link serves all of a position's actions
        for position in range(len(seen)):
            for action, entry in enumerate(entries.at[position]):
                if entry == NONE:
                    continue
                for place in range(forecast.spans[entry].first, forecast.spans[entry].stop):
                    shift = forecast.prospects[place].shift
                    reached = seen[position] + shift
                    if shift == ENDS or reached == position:
                        continue
                    is_new, latest[reached] = latest[reached] != position, position
                    first[reached + 2 - is_filling] += is_new
                    if is_filling:
                        link = links[first[reached + 1] - 1]
                        link.slots = entries.slots[action] | link.slots * (not is_new)
                        link.to = position
        if not is_filling:
            for position in range(1, len(first)):
                first[position] += first[position - 1]
            links = np.empty(first[-1], LINK)
    return Links(first[:-1].copy(), links)
