"""A group of processes that cannot outlive the one that made it, even if that is killed.

The group's leader is a shell that waits on a pipe. Only we hold the other end, so however we die
the pipe closes, and the shell kills its whole group. Ray's own means leave its agents, and any
worker that is still starting, running after a SIGKILL.
"""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

KILL_SECONDS = 10  # a process that is stuck in the kernel, as on a lost disk, outlasts even SIGKILL


class ProcessGroup:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="ehq-"))  # private, and gone with the group
        far_end, self._lifeline = os.pipe()
        self._leader = os.posix_spawn(
            "/bin/sh",
            ["sh", "-c", 'read -r line; rm -rf "$0"; kill -s KILL 0', str(self.folder)],
            {"PATH": os.defpath},
            file_actions=[(os.POSIX_SPAWN_DUP2, far_end, 0)],
            setpgroup=0,
        )
        os.close(far_end)
        self._children: list[subprocess.Popen[bytes]] = []
        self._is_killed = False
        self._lock = threading.Lock()  # one thread may kill the group while another fills it

    def start(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        """Like `subprocess.Popen`. The terminal's keys, Ctrl-C too, do not reach the group."""
        # Ray's `preexec_fn` would tie the process to the thread that starts it.
        options |= {"process_group": self._leader, "stdin": subprocess.DEVNULL, "preexec_fn": None}
        with self._lock:
            if self._is_killed:
                raise ProcessLookupError("its processes have been killed")
            self._children.append(subprocess.Popen(command, **options))
            return self._children[-1]

    def is_intact(self) -> bool:
        """Whether all that `start` started is still running."""
        return not self._is_killed and all(child.poll() is None for child in self._children)

    def kill(self) -> None:
        """Kill every member, and return when all have gone."""
        with self._lock:
            if self._is_killed:
                return
            self._is_killed = True
            os.killpg(self._leader, signal.SIGKILL)
            os.close(self._lifeline)
            shutil.rmtree(self.folder, ignore_errors=True)
            # Most are not our children, so there is no call that waits for them.
            deadline = time.monotonic() + KILL_SECONDS
            while time.monotonic() < deadline and any(map(self._is_running_member, psutil.pids())):
                time.sleep(0.005)
            for child in self._children:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(deadline - time.monotonic())
            os.waitpid(self._leader, os.WNOHANG)

    def _is_running_member(self, pid: int) -> bool:
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) == self._leader:
                return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        return False
