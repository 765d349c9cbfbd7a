"""One number for each job of a run, even if its hierarchy changed on the way.

When discovery adds an exit, the jobs are numbered afresh. The ledger's files keep the numbers of
their time, and its SQL translates them, by name, into those of the last hierarchy.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from domains.hierarchy import Hierarchy
from ehq_market.ledger.reader import Ledger
from ehq_market.ledger.storage import explained, literal

JOBS = """
    CREATE TABLE jobs AS SELECT unnest(
        from_json($1, '[{"job": "SMALLINT", "subtask": "TEXT", "name": "TEXT"}]'), max_depth := 2
    )
"""


class Job(NamedTuple):
    subtask: str
    name: str


class Numbering(NamedTuple):
    """The jobs in the order of their numbers, from one episode on."""

    first_episode: int
    jobs: list[Job]


def jobs_of(hierarchy: Hierarchy) -> list[Job]:
    return [Job(node.name, node.job_name(job)) for node in hierarchy.subtasks for job in node.jobs]


def define_jobs(ledger: Ledger, hierarchy: Hierarchy, numberings: Sequence[Numbering]) -> None:
    """Add the table `jobs`, in which those that the hierarchy no longer has come last."""
    jobs = jobs_of(hierarchy)
    jobs += sorted({job for numbering in numberings for job in numbering.jobs} - set(jobs))
    rows = [{"job": number, **job._asdict()} for number, job in enumerate(jobs)]
    with explained(f"read the ledger in {ledger.folder}"):
        ledger.connection.execute(JOBS, [json.dumps(rows)])
        if numberings:
            ledger.connection.execute(_translation(jobs, numberings))


def _translation(jobs: list[Job], numberings: Sequence[Numbering]) -> str:
    numbers = {job: number for number, job in enumerate(jobs)}
    cases = " ".join(
        f"WHEN episode >= {first} THEN {[numbers[job] for job in listed]}[job + 1]"
        for first, listed in reversed(numberings)
    )
    names = ", ".join(literal(job.name) for job in jobs)
    return f"""
        ALTER VIEW ledger RENAME TO as_written;
        CREATE VIEW ledger AS
            SELECT * REPLACE ((CASE {cases} END)::SMALLINT AS job) FROM as_written;
        CREATE OR REPLACE MACRO job_name(job) AS [{names}][job + 1]"""
