"""Which Ray cluster the user means, and whether one answers there."""

import os
import socket
from pathlib import Path

import psutil

from actors import fork_request, safeguards
from domains.errors import EhqError

VARIABLE = "RAY_ADDRESS"  # which Ray sets for a submitted job
PRIVATE, AUTO = "local", "auto"  # as Ray spells them
HTTP2_SETTINGS = b"\x04"  # the type of the frame with which a gRPC server greets a client


def wanted(address: str | None) -> str | None:
    """The address that was given, or else the environment's. None for the private cluster."""
    if address is None:
        address = os.environ.get(VARIABLE) or PRIVATE
    return None if address == PRIVATE else address


def located(address: str) -> str:
    """As HOST:PORT. Ray never sees `auto`, since RAY_ADDRESS could make it start a cluster."""
    if address == AUTO:
        return _on_this_machine()
    scheme, is_url, _ = address.partition("://")
    if is_url and scheme in ("ray", "http", "https"):
        service = "Ray Client, which cannot carry a run" if scheme == "ray" else "Ray's dashboard"
        raise EhqError(
            f"{address} is an address of {service}: use `ray job submit`, or run on one of the "
            f"cluster's nodes with --address {AUTO}"
        )
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise EhqError(
            f"the address of a Ray cluster is HOST:PORT, {AUTO} or {PRIVATE}, not {address!r}"
        )
    return address


def knock(address: str, seconds: float) -> None:
    """Check that a cluster answers at HOST:PORT, as Ray itself would keep trying for minutes."""
    host, _, port = address.rpartition(":")
    # Under TLS a server does not speak first.
    greets = os.environ.get("RAY_USE_TLS", "").lower() not in ("1", "true")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), seconds) as probe:
            greeting = probe.recv(4) if greets else b""
    except (OSError, UnicodeError) as error:
        raise EhqError(f"no Ray cluster answers at {address}: {error}") from error
    if greets and greeting[3:] != HTTP2_SETTINGS:
        raise EhqError(f"no Ray cluster answers at {address}: something else does")


def _on_this_machine() -> str:
    """Like Ray: the cluster that has a node here, and of several, that of the last `ray start`."""
    commands = (process.info["cmdline"] for process in psutil.process_iter(["cmdline"]))
    running = {address for words in commands if words and (address := _cluster_of(words))}
    if (latest := safeguards.latest_address()) in running:
        return latest
    if len(running) > 1:
        raise EhqError(
            f"several Ray clusters have a node on this machine ({', '.join(sorted(running))}): "
            "give one of them as --address"
        )
    if not running:
        raise EhqError(
            "no Ray cluster has a node on this machine: start one with `ray start` or "
            f"`ehq cluster`, or give --address {PRIVATE} for a private one"
        )
    return running.pop()


def _cluster_of(command: list[str]) -> str | None:
    """The address of a node's cluster, if the command is that of a node that may be joined."""
    # A private cluster serves one process's code, and dies with it.
    is_private = any(Path(fork_request.__file__).name in word for word in command)
    if "raylet" not in Path(command[0]).name or is_private:
        return None
    flags = (word.partition("=") for word in command)
    return next((value for flag, _, value in flags if flag == "--gcs-address"), None)
