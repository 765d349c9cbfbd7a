"""The notices that one round gives rise to: those with questions, and those at its end."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from domains.arrays import Records
from economy.protocol.messages import (
    FOR_BID,
    FOR_CHOICE,
    FOR_DISPATCH,
    FOR_RANKING,
    NO_QUESTIONS,
    NO_REPORTS,
    NO_RESULTS,
    PRICE,
    Notice,
    Posting,
)
from economy.world.world import World


class Mail:
    def __init__(self, world: World) -> None:
        self.world = world
        self._results = defaultdict[int, list[Records]](list)  # by seat, and yet to be sent
        # By seat: how far the journal's reports have been searched for its own, and those found.
        self._searched, self._told = defaultdict[int, int](int), defaultdict[int, int](int)

    def note(self, results: Records) -> None:
        for seat, own in _by_seat(results).items():
            self._results[seat].append(own)

    def asking(self, questions: Records) -> dict[int, Notice]:
        """A live learner hears its news first. A planner's news must wait for a pricing."""
        world, notices = self.world, {}
        for seat, own in _by_seat(questions).items():
            page, reports = world.venue.book.agents[seat], NO_REPORTS
            if page["live"] and not page["plans"]:
                reports = world.venue.journal.reports[
                    self._searched[seat] : world.status["reports"]
                ]
                reports, self._searched[seat] = (
                    reports[reports["agent"] == seat],
                    world.status["reports"],
                )
                self._told[seat] += len(reports)
            notices[seat] = self._notice(seat, reports, own)
            if (own["kind"] == FOR_DISPATCH).any():
                situations = self._situations[own["world"] // world.effectors].ravel()
                notices[seat] = notices[seat]._replace(situations=situations)
        return notices

    @property
    def _situations(self) -> Records:
        return self.world.venue.journal.situations.reshape(-1, self.world.effectors)

    def take_answers(self, notices: Mapping[int, Notice], postings: Mapping[int, Posting]) -> None:
        journal = self.world.venue.journal
        for seat, notice in notices.items():
            answers, kinds = postings[seat].answers, notice.questions["kind"]
            assert answers is not None
            bids, choices, rankings = (
                notice.questions[kinds == kind] for kind in (FOR_BID, FOR_CHOICE, FOR_RANKING)
            )
            journal.bids[bids["world"], bids["place"]] = answers.bids
            journal.choices[choices["world"]] = answers.choices
            if len(answers.situations):
                asked = notice.questions["world"] // self.world.effectors
                self._situations[asked] = answers.situations.reshape(len(asked), -1)
            if len(rankings):
                rows = answers.rankings.reshape(len(rankings), -1)
                journal.rankings[rankings["world"], : rows.shape[1]] = rows

    def at_end(self, reports: Mapping[int, Records]) -> dict[int, Notice]:
        """`reports` are all those of the round."""
        untold = {seat: own[self._told[seat] :] for seat, own in reports.items()}
        seats = sorted({seat for seat, own in untold.items() if len(own)} | self._results.keys())
        return {seat: self._notice(seat, untold.get(seat, NO_REPORTS)) for seat in seats}

    def _notice(self, seat: int, reports: Records, questions: Records = NO_QUESTIONS) -> Notice:
        world = self.world
        notice = Notice(world.steps, world.scale, reports, questions=questions)
        if not world.venue.book.agents["guest"][seat]:
            return notice
        results = np.concatenate([NO_RESULTS, *self._results.pop(seat, ())], dtype=NO_RESULTS.dtype)
        tendered = np.append(results["line"], questions["line"][questions["kind"] == FOR_BID])
        return notice._replace(results=results, schedule=self._schedules(seat, tendered))

    def _schedules(self, seat: int, tendered: Records) -> Records:
        """As the calls for bids on these lines have left them on the agent's page."""
        book, contexts = self.world.venue.book, self.world.contexts
        page = book.agents[seat]
        subtask, contextual = int(page["subtask"]), self.world.rules.contextual
        width = contexts.positions.count(subtask)
        sheets = np.unique(tendered // width)
        places = contexts.sheets(subtask, contextual)["first_place"][sheets, None] + np.arange(
            width
        )
        which, positions = np.nonzero(contexts.layout.is_done[places])
        schedule = np.zeros(len(which), PRICE)
        schedule["line"] = sheets[which] * width + positions
        schedule["value"] = book.quotes[page["first_line"] + schedule["line"]]
        return schedule


def _by_seat(records: Records) -> dict[int, Records]:
    seats = sorted(set(records["agent"].tolist()))
    return {seat: records[records["agent"] == seat] for seat in seats}
