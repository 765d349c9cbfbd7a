"""The nodes of a cluster: which get actors, how much they hold, and whether they have our code."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import requires, version
from typing import Any, NamedTuple

from actors.cluster import Connection, ray
from actors.heartbeat import Heartbeat
from actors.replies import as_completed, listed
from domains.errors import EhqError
from domains.source import SOURCE_DIGEST
from economy.runtime import ProcessLostError

DISTRIBUTION = "ehq-market"

_vetted: set[str] = set()  # the ids of the nodes that are known to have our code


class Node(NamedTuple):
    id: str
    name: str
    cores: float
    memory: float  # in bytes, as it declares them to Ray

    @property
    def only(self) -> dict[str, Any]:
        """The options that bind an actor or a task to it."""
        # Actors mostly wait for one another, so they reserve no core, and any number fits.
        # A soft affinity is ignored for a node whose first report has yet to reach the scheduler.
        on_node = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        return {"num_cpus": 0, "scheduling_strategy": on_node(self.id, soft=False)}


def working_nodes() -> list[Node]:
    """A node that offers no CPU, as a head node often does, is asking to be left alone."""
    return [
        Node(node["NodeID"], node["NodeName"], offers["CPU"], offers.get("memory", 0))
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"] and (offers := node["Resources"]).get("CPU")
    ]


def homes(actors: int) -> list[Node]:
    """A node for each of so many actors, in proportion to the nodes' cores."""
    if not (nodes := working_nodes()):
        raise EhqError("no node of the Ray cluster offers a CPU: add one that does")
    load, chosen = Counter[Node](), []
    for _ in range(actors):
        chosen.append(min(nodes, key=lambda node: (load[node] / node.cores, -node.cores)))
        load[chosen[-1]] += 1
    return chosen


def memory_for(actors: int) -> int:
    """The bytes that so many actors of one size can take in all, before some node is full."""
    return int(min(node.memory * actors / own for node, own in Counter(homes(actors)).items()))


def create_actors(kinds: Sequence[type]) -> list[Any]:
    remote: dict[type, Any] = {kind: ray.remote(kind) for kind in set(kinds)}
    placed = zip(kinds, homes(len(kinds)), strict=True)
    return [remote[kind].options(**node.only).remote() for kind, node in placed]


def require_our_code(connection: Connection) -> None:
    """Refuse a node that lacks this very ehq-market, where Ray would only report dead actors."""
    if connection.is_private:
        return
    nodes = [node for node in connection.call(working_nodes) if node.id not in _vetted]
    task: Any = ray.remote(_inspector())
    calls = connection.call(lambda: [task.options(**node.only).remote() for node in nodes])

    def blame(late: list[int]) -> str:
        return f"the Ray node {listed([nodes[place].name for place in late])} started no process"

    timeout = connection.timeout
    with suppress(ProcessLostError):  # the work that follows recovers from that, or reports it
        for place, fault in as_completed(connection, calls, Heartbeat(timeout), timeout, blame):
            if fault:
                raise EhqError(
                    f"the Ray node {nodes[place].name} {fault}: install the same {DISTRIBUTION} "
                    "on every node that offers a CPU"
                )
            _vetted.add(nodes[place].id)


def _inspector() -> Callable[[], str | None]:
    """A function that says what its node lacks. Being nested, it is sent whole and not by name."""
    ours = f"{version(DISTRIBUTION)} (source {SOURCE_DIGEST})"
    needs = [each for each in requires(DISTRIBUTION) or [] if ";" not in each]
    libraries = [re.split(r"[^\w.-]", each)[0] for each in needs]

    def inspect() -> str | None:
        digest = "unknown"  # in a release that has none
        with suppress(ImportError):
            from domains.source import SOURCE_DIGEST as digest  # noqa: N811
        try:
            if digest != SOURCE_DIGEST:
                return f"has {DISTRIBUTION} {version(DISTRIBUTION)} (source {digest}), not {ours}"
            for library in libraries:
                version(library)
        except ImportError as error:
            return f"lacks {error.name}"
        return None

    return inspect
