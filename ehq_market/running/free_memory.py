"""How much memory this process and its children may still take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil


class _Controller(NamedTuple):
    """Where one version of Linux's control groups keeps a group's figures, in bytes."""

    mount: str
    limit: str
    usage: str
    cache: str  # the part of the usage that the kernel frees on demand, in `memory.stat`


# By the name in /proc/self/cgroup: version 2, then version 1.
_CONTROLLERS = {
    "": _Controller("sys/fs/cgroup", "memory.max", "memory.current", "{}_file"),
    "memory": _Controller(
        "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_{}_file"
    ),
}


def free_bytes(root: Path = Path("/")) -> int:
    """What the machine has free, or less under the limit of a container or a batch job."""
    return min([psutil.virtual_memory().available, *_headrooms(root)])


def _headrooms(root: Path) -> Iterator[int]:
    """Under each limit that binds us: our own control group's, and those of the groups above it."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in memberships:
        _, name, path = line.split(":", 2)
        if controller := _CONTROLLERS.get(name):
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                # A container sees only some of these groups, and "max" stands for no limit.
                with suppress(OSError, ValueError):
                    yield _headroom(root / controller.mount / group, controller)


def _headroom(group: Path, controller: _Controller) -> int:
    limit, usage = (
        int((group / file).read_text()) for file in (controller.limit, controller.usage)
    )
    figures = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    cache = sum(int(figures.get(controller.cache.format(age), 0)) for age in ("active", "inactive"))
    return max(0, limit - usage + cache)
