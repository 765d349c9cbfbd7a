"""A process that loads Ray, numba and our compiled loops once, and forks each of Ray's workers.

Loading them takes a worker over a second and 100 MB. A fork takes milliseconds, and shares that
memory. It serves only the private cluster, whose workers all run the driver's own code.
"""

import gc
import json
import os
import runpy
import signal
import socket
import sys
from typing import NoReturn

import numpy as np
import pydantic.v1  # noqa: F401 - Ray would import these two in each worker
import ray._common.pydantic_compat  # noqa: F401
import ray._private.workers.default_worker as ray_worker

import actors.processes  # noqa: F401 - all that an actor runs
from domains.kernel_cache import load_compiled


def serve(listener: socket.socket) -> NoReturn:
    load_compiled()
    gc.freeze()  # or each worker's collector would copy every page
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that workers leave no zombies
    while True:
        connection, _ = listener.accept()
        with connection, connection.makefile() as stream:
            request = stream.read()
        if request and os.fork() == 0:
            listener.close()
            _become_worker(**json.loads(request))


def _become_worker(arguments: list[str], environment: dict[str, str], folder: str) -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    np.random.seed()  # as in a new process
    os.chdir(folder)
    os.environ.update(environment)
    sys.argv[1:] = arguments
    runpy.run_path(ray_worker.__file__, run_name="__main__")
    sys.exit()


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
