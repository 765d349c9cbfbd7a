"""What Ray runs to start a worker of the private cluster. It asks the fork server for one.

It is run by its path, and imports nothing of ours, so that it takes no time.
"""

import json
import os
import socket
import sys

SOCKET = "EHQ_FORK_SERVER"

if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(os.environ[SOCKET])
        request = {
            "arguments": sys.argv[1:],
            "environment": dict(os.environ),
            "folder": os.getcwd(),  # noqa: PTH109 - pathlib is slow to import
        }
        server.sendall(json.dumps(request).encode())
