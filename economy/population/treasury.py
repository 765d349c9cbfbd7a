"""Endowments, rent, grants and estates: the money that moves outside contracts.

An agent's *funds* are its endowment and its profit in the open market, less rent. It also gains and
loses by exploring, on contracts still open, and by discounting. None of that is its
doing, so at each reckoning a *grant* brings its balance in the ledger back to its funds.
"""

import math
from collections.abc import Iterable

import numpy as np

from domains.errors import EhqError
from economy.population.seats import Seats
from economy.protocol import accounting
from economy.protocol.members import Member
from economy.protocol.rules import Rules
from economy.world.state import HALF
from economy.world.world import World

# Defaults, in scales. Callers avoid whatever costs them a margin, so the overhead is small, and it
# ends when an agent has its subtask to itself.
FULL_OVERHEAD = 0.001  # of an agent that sees everything
ENDOWMENT = 0.01  # for each step between two reckonings


class Treasury:
    def __init__(self, world: World, seats: Seats, rules: Rules, period: int) -> None:
        self.world, self.seats, self.rules, self.period = world, seats, rules, period

    def rent(self, seat: int) -> float:
        """What the agent pays at each tender, whether it wins or not."""
        member, rules = self.seats.member(seat), self.rules
        if rules.rent is not None:
            return rules.rent * self._entries(member)
        if member.subtask not in rules.competing or len(self.seats.present(member.subtask)) == 1:
            return 0.0
        whole = member._replace(traits=member.traits._replace(view=None))
        # Rent alone must ruin nobody before it has been judged.
        most = min(FULL_OVERHEAD * self.world.scale, self.endowment / self.period)
        overhead = most * self._entries(member) / self._entries(whole)
        return overhead / len(self.seats.by_subtask[member.subtask])

    def overhead(self, seat: int) -> float:
        """The margin that covers its rent if it wins one seat's share of the contracts."""
        return self.rent(seat) * len(self.seats.by_subtask[self.seats.member(seat).subtask])

    def endow(self, seats: Iterable[int]) -> None:
        """Where nobody can go broke, funds start from nothing."""
        amount = self.endowment * self.rules.has_turnover
        for seat in seats:
            if self.seats[seat].funds is None:
                self.seats[seat].funds = self.seats[seat].endowment = amount
                self._pay(accounting.ENDOWMENT, seat, _money(amount))

    def settle(self, seat: int, profit: float, tenders: int) -> None:
        holder, rent = self.seats[seat], self.rent(seat) * tenders
        if holder.funds is not None:
            if holder.endowment:  # the default follows the scale, which at first is not known
                holder.funds += self.endowment - holder.endowment
                holder.endowment = self.endowment
            holder.funds += profit - rent
            self._pay(accounting.RENT, seat, _money(rent))

    def make_good(self) -> None:
        for seat, holder in enumerate(self.seats.seats):
            if holder.is_present and holder.funds is not None:
                self._pay(accounting.GRANT, seat, _money(holder.funds) - self.balance(seat))

    def wind_up(self, seat: int) -> None:
        """The world takes what a leaver has, or writes off what it owes."""
        self._pay(accounting.ESTATE, seat, self.balance(seat))

    @property
    def endowment(self) -> float:
        return self.rules.endowment or ENDOWMENT * self.world.scale * self.period

    def balance(self, seat: int) -> int:
        """That of the seat's holder, as the ledger has it."""
        high, low = self.world.venue.balances[seat].tolist()
        return int((high << HALF) + low)

    def _entries(self, member: Member) -> int:
        hierarchy = self.world.hierarchy
        node = hierarchy.subtasks[member.subtask]
        states = math.prod(hierarchy.space.sizes[place] for place in member.sees(hierarchy))
        return len(node.jobs) * states * len(node.slots)

    def _pay(self, kind: int, seat: int, amount: int) -> None:
        if not amount and kind != accounting.ESTATE:
            return
        if abs(amount) >= accounting.MAX_AMOUNT:
            raise EhqError("a transfer overflows the ledger's 64 bits: scale the rewards down")
        parties = accounting.WORLD, self.seats[seat].agent + 1
        to_agent = kind in (accounting.ENDOWMENT, accounting.GRANT)
        row = np.zeros(1, accounting.TRANSFER)
        row[["episode", "contract", "state", "detail"]] = accounting.OUTSIDE
        row["payer"], row["payee"] = parties if to_agent else parties[::-1]
        row["kind"], row["amount"] = kind, amount
        self.world.venue.balances[seat] += divmod(amount if to_agent else -amount, 1 << HALF)
        self.world.add_transfers(row)


def _money(amount: float) -> int:
    return round(amount * accounting.UNIT)
