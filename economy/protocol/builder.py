"""Lay out one subtask after another, each from the calls that those above it make."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, Records
from domains.hierarchy import FORBIDDEN
from domains.space import ALL
from economy.protocol.codes import NO_ACTION, decode
from economy.protocol.layout import CONTEXT, SUBTASK, Layout
from economy.protocol.messages import ACT, CALL, CHOICE, LEAVE, MOVE, NOWHERE, PLAN, PLANS_PER_EXIT
from economy.protocol.positions import Positions
from economy.protocol.reach import MAX_CHOICES, choices_in, too_wide

STOCK_ABOVE_ROWS = 500_000  # of one subtask; below this, a plan for each context is cheap enough
FEWEST_PLANS = 32  # that a stock has room for, by sheet
PLAN_COST = 0.1  # of a plan in a stock, against one that is kept whole and up to date


class _Calls(NamedTuple):
    """The choices of one subtask that call another."""

    caller: int
    choices: Ints  # indices into the caller's flattened choices
    entries: Ints  # positions of the callee
    contexts: Ints  # of the caller; NOWHERE for a shared job
    jobs: Ints
    unseen: Ints
    leaving: Bools


class LayoutBuilder:
    def __init__(self, positions: Positions, shared: Bools, may_stock: bool, max_rows: int) -> None:
        """`shared` is by job. Past `max_rows`, or the limit on choices, it raises `TooLarge`."""
        self.positions, self.shared, self.may_stock = positions, shared, may_stock
        self.hierarchy, self.max_rows = positions.hierarchy, max_rows
        self.spans = np.zeros(len(self.hierarchy.subtasks), SUBTASK)
        self.calls: list[list[_Calls]] = [[] for _ in self.spans]
        self.contexts = np.zeros(0, CONTEXT)
        self.choices: list[Records] = []
        self.is_done: list[Bools] = []
        self.is_exit: list[Bools] = []
        self.origin: list[Ints] = []
        self.gates: list[Ints] = []
        self.cost = 0  # in choices
        root = np.zeros(1, np.int32)
        self.calls[0] = [_Calls(NOWHERE, root, root, root + NOWHERE, root, root, root > 0)]

    def build(self) -> Layout:
        for subtask in range(len(self.spans)):
            calls, self.calls[subtask] = self.calls[subtask], []
            contexts, called = self._contexts(subtask, calls)
            sheets = self._add_sheets(subtask, contexts)
            gates = self._add_rows(subtask, contexts, calls)
            self.contexts = np.concatenate([self.contexts, contexts])
            for each, which in zip(calls, called, strict=True) if subtask else ():
                rows = contexts["first_row"][which] + np.searchsorted(gates, each.entries)
                self.choices[each.caller].reshape(-1)["target"][each.choices] = rows
            self._add_exits(subtask, contexts, gates)
            self._add_choices(subtask, sheets)
        return self._finish()

    def _read(self, subtask: int, unseen: Ints) -> Ints:
        """The part of the unseen on which the subtask's choices depend."""
        return self.hierarchy.space.restrict(self.hierarchy.reads[subtask], unseen)

    def _contexts(self, subtask: int, calls: list[_Calls]) -> tuple[Records, list[Ints]]:
        """Those that the calls ask for, and which one each asks for."""
        if not calls:  # it keeps a context, so that its agents have terms
            job, root = self.hierarchy.subtasks[subtask].first_job, np.zeros(1, np.int32)
            unused = _Calls(NOWHERE, root, root, root + NOWHERE, root + job, root, root > 0)
            return self._contexts(subtask, [unused])[0], []
        unseen = np.unique(np.concatenate([np.unique(each.unseen) for each in calls]))
        shape = len(self.contexts) + 1, self.hierarchy.jobs, len(unseen), 2
        asked = [
            np.ravel_multi_index((callers + 1, jobs, np.searchsorted(unseen, own), leaving), shape)
            for *_, callers, jobs, own, leaving in calls
        ]
        keys = np.unique(np.concatenate([np.unique(each) for each in asked]))
        callers, jobs, ranks, leaving = np.unravel_index(keys, shape)
        read, ranks_read = np.unique(self._read(subtask, unseen), return_inverse=True)
        contexts = np.zeros(len(keys), CONTEXT)
        contexts["subtask"], contexts["job"], contexts["caller"] = subtask, jobs, callers - 1
        contexts["unseen"], contexts["leaving"] = unseen[ranks], leaving
        contexts["index"] = np.arange(len(keys))
        contexts["plain"] = np.unique(jobs * len(read) + ranks_read[ranks], return_inverse=True)[1]
        return contexts, [np.searchsorted(keys, each) for each in asked]

    def _add_sheets(self, subtask: int, contexts: Records) -> Records:
        """Decide whether the subtask is stocked, and return one context of each sheet."""
        positions, span = self.positions, self.spans[subtask]
        node = self.hierarchy.subtasks[subtask]
        span["positions"], span["seen"] = positions.count(subtask), len(positions.plain[subtask])
        span["first_context"], span["contexts"] = len(self.contexts), len(contexts)
        sheets = contexts[np.unique(contexts["plain"], return_index=True)[1]]
        exits = max(len(positions.exits[job]) for job in node.jobs) + 1
        plans = max(PLANS_PER_EXIT * exits, FEWEST_PLANS)
        # A plan is judged by where it ends, which a subtask knows only of its own actions.
        can_stock = self.may_stock and not node.callees and self.hierarchy.machine is None
        can_stock &= len(node.slots) <= np.iinfo(MOVE).max and plans <= np.iinfo(PLAN).max
        is_large = len(contexts) * span["positions"] > STOCK_ABOVE_ROWS
        # Where the layout can grow, contexts are about to multiply.
        expected = np.inf if positions.met is not None else len(contexts)
        is_cheaper = expected > len(sheets) * (1 + PLAN_COST * plans)
        is_affordable = len(sheets) * span["positions"] * PLAN_COST * plans < MAX_CHOICES / 2
        if can_stock and is_large and is_cheaper and is_affordable and self._has_callers(contexts):
            span["stock"], contexts["sheet"] = plans, contexts["plain"]
        else:
            sheets, contexts["sheet"] = contexts, contexts["index"]
        span["sheets"], span["slots"] = len(sheets), len(node.slots)
        per_position = len(node.slots) + PLAN_COST * span["stock"]
        self._spend(subtask, len(sheets) * span["positions"] * per_position)
        if not span["stock"]:
            self._count_rows(subtask, span["positions"])
        first_place = sum(each.size for each in self.is_done)
        contexts["first_place"] = first_place + contexts["sheet"] * span["positions"]
        self.is_done.append(self._is_done(subtask, sheets))
        return sheets

    def _has_callers(self, contexts: Records) -> bool:
        return bool((contexts["caller"] != NOWHERE).any())

    def _states(self, subtask: int, sheets: Records) -> Ints:
        """By sheet and plain position."""
        shown = self.hierarchy.showing(subtask, self.positions.plain[subtask])
        states: Ints = sheets["unseen"][:, None] + shown
        return states

    def _is_done(self, subtask: int, sheets: Records) -> Bools:
        positions, plain = self.positions, self.spans[subtask]["seen"]
        states = self._states(subtask, sheets)
        is_done = np.ones((len(sheets), positions.count(subtask)), np.bool_)
        is_done[:, :plain] = self.hierarchy.done(sheets["job"][:, None], states)
        for job in np.unique(sheets["job"]):
            leaves = np.isin(positions.extra[subtask], positions.exits[job])
            is_done[sheets["job"] == job, plain:-1] = leaves
        return is_done

    def _add_rows(self, subtask: int, contexts: Records, calls: list[_Calls]) -> Ints:
        """Returns the positions that have rows."""
        span = self.spans[subtask]
        has_row = self.is_done[subtask].any(axis=0) | (span["stock"] == 0)
        for each in calls if span["stock"] else ():
            has_row[each.entries] = True
        gates = np.flatnonzero(has_row)
        if span["stock"]:
            self._spend(subtask, len(contexts) * len(gates))
            self._count_rows(subtask, len(gates))
        self.gates.append(gates if span["stock"] else gates[:0])
        contexts["first_row"] = span["first_row"] + contexts["index"] * span["rows"]
        return gates

    def _count_rows(self, subtask: int, rows: int) -> None:
        span = self.spans[subtask]
        span["first_row"], span["rows"] = sum(map(len, self.is_exit)), rows
        if span["first_row"] + span["contexts"] * rows > self.max_rows:
            self._refuse(subtask)

    def _spend(self, subtask: int, choices: float) -> None:
        self.cost += int(choices)
        if self.cost > MAX_CHOICES:
            self._refuse(subtask)

    def _refuse(self, subtask: int) -> None:
        positions, contexts = self.spans[subtask][["positions", "contexts"]].tolist()
        where = f"{positions - 1:,} states" + f" of {contexts:,} contexts" * (contexts > 1)
        raise too_wide(self.hierarchy, subtask, f"can be in control in {where}")

    def _add_exits(self, subtask: int, contexts: Records, gates: Ints) -> None:
        positions, places = self.positions, self.positions.places(subtask)
        is_exit = self.is_done[subtask][:, gates][contexts["sheet"]]
        origin = np.full(is_exit.shape, NOWHERE, np.int32)
        callers, is_called = self.contexts[contexts["caller"]], contexts["caller"] != NOWHERE
        for caller in np.unique(callers["subtask"][is_called]).tolist():
            called = is_called & (callers["subtask"] == caller)
            context, gate = np.nonzero(is_exit[:, :-1] & called[:, None])
            end, leaving = gates[gate], contexts["leaving"][context]
            states = contexts["unseen"][context] + self.hierarchy.showing(subtask, places.seen[end])
            back = positions.locate(caller, states, places.action[end], leaving)
            origin[context, gate] = callers["first_row"][context] + back
            origin[called, -1] = callers["first_row"][called] + positions.count(caller) - 1
        self.is_exit.append(is_exit.reshape(-1))
        self.origin.append(origin.reshape(-1))

    def _add_choices(self, subtask: int, sheets: Records) -> None:
        hierarchy, positions, span = self.hierarchy, self.positions, self.spans[subtask]
        choices = np.zeros((len(sheets), span["positions"], span["slots"]), CHOICE)
        choices["resume"] = NOWHERE
        self.choices.append(choices)
        places, actions = positions.places(subtask), len(hierarchy.actions)
        handed_up = np.flatnonzero((places.action != NO_ACTION) & ~places.leaving)
        choices["kind"][:, handed_up, 0] = ACT
        choices["target"][:, handed_up, 0] = places.action[handed_up]

        states = self._states(subtask, sheets)
        children, exits = choices_in(hierarchy, subtask, sheets["job"][:, None], states)
        for slot in range(span["slots"]):
            child, leaving = children[..., slot], exits[..., slot]
            own, is_call = choices[:, : span["seen"], slot], child >= actions
            kinds = np.where(
                is_call, np.int8(CALL), np.where(leaving, np.int8(LEAVE), np.int8(ACT))
            )
            own["kind"], own["target"] = kinds * (child != FORBIDDEN), np.maximum(child, 0)
            if (out := leaving & ~is_call).any():
                own["target"][out] = positions.locate(subtask, states[out], child[out], 1)
            if is_call.any():
                sheet, position = np.nonzero(is_call)
                where = (sheet * span["positions"] + position) * span["slots"] + slot
                jobs = child[is_call].astype(np.int32) - actions
                callers = span["first_context"] + sheet
                self._add_calls(subtask, where, callers, jobs, states[is_call], leaving[is_call])

    def _add_calls(
        self, subtask: int, choices: Ints, callers: Ints, jobs: Ints, states: Ints, leaving: Bools
    ) -> None:
        """Those of one slot, and so of one callee."""
        positions, shared = self.positions, self.shared[jobs]
        callee = int(self.hierarchy.subtask_of[jobs[0]])
        unseen = self.hierarchy.unseen(callee, states)
        for job in np.unique(jobs[shared]):
            if not len(positions.exits[job]):  # none has been found yet
                continue
            at, end = jobs == job, decode(positions.exits[job], positions.actions)
            returns = unseen[at] + self.hierarchy.showing(callee, end.seen)
            resume = positions.locate(subtask, returns, end.action, leaving[at])
            self.choices[subtask].reshape(-1)["resume"][choices[at]] = resume
        entries = positions.locate(callee, states).astype(np.int32)
        callers = np.where(shared, NOWHERE, callers).astype(np.int32)
        unseen[shared] = self._read(callee, unseen[shared])
        calls = choices.astype(np.int32), entries, callers, jobs, unseen, leaving & ~shared
        self.calls[callee].append(_Calls(subtask, *calls))

    def _number_quotes(self, choices: Records, rows: int) -> Ints:
        """Put a quote in place of each row that is called, and return those rows."""
        calls, is_called = choices["kind"] == CALL, np.zeros(rows, np.bool_)
        is_called[called := choices["target"][calls]] = True
        choices["target"][calls] = np.cumsum(is_called, dtype=np.int32)[called] - 1
        return np.flatnonzero(is_called).astype(np.int32)

    def _finish(self) -> Layout:
        positions, spans, contexts = self.positions, self.spans, self.contexts
        is_exit = np.concatenate(self.is_exit)
        callee_rows = [self._number_quotes(choices, len(is_exit)) for choices in self.choices]
        wholes = zip(positions.plain, positions.is_whole, strict=True)
        listed = [plain[:0] if is_whole else plain for plain, is_whole in wholes]
        spans["quotes"], spans["first_quote"] = _spans(callee_rows)
        spans["extras"], spans["first_extra"] = _spans(positions.extra)
        spans["first_listed"] = np.where(positions.is_whole, ALL, _spans(listed)[1])
        spans["first_choice"], spans["first_gate"] = _spans(self.choices)[1], _spans(self.gates)[1]
        exit_rows = np.flatnonzero(is_exit).astype(np.int32)
        callee_row = np.concatenate(callee_rows)
        contexts["first_exit"] = np.searchsorted(exit_rows, contexts["first_row"])
        contexts["exits"] = np.diff(contexts["first_exit"], append=len(exit_rows))
        spreads = [
            [not (is_whole or set(node.view) <= set(view)) for view in self.hierarchy.action_views]
            for node, is_whole in zip(self.hierarchy.subtasks, positions.is_whole, strict=True)
        ]
        rows = spans["rows"][contexts["subtask"]]
        return Layout(
            subtasks=spans,
            contexts=contexts,
            choices=np.concatenate(self.choices, axis=None),
            is_done=np.concatenate(self.is_done, axis=None),
            callee_context=np.repeat(np.arange(len(contexts), dtype=np.int32), rows)[callee_row],
            callee_row=callee_row,
            is_exit=is_exit,
            origin=np.concatenate(self.origin),
            exit_rows=exit_rows,
            listed=np.concatenate(listed),
            extras=np.concatenate(positions.extra),
            gates=np.concatenate(self.gates),
            spreads=np.array(spreads, np.bool_),
            projections=self.hierarchy.projections(),
            nodes=self.hierarchy.conditions.nodes,
            done=self.hierarchy.conditions.done,
            actions=len(self.hierarchy.actions),
        )


def _spans(parts: list[Records]) -> tuple[Ints, Ints]:
    """The size of each part, and where it begins once they are joined."""
    sizes = np.array([part.size for part in parts])
    return sizes, np.cumsum(sizes) - sizes
