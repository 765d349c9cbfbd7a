"""The entry point: every command, and how errors reach the user."""

import gc
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter
from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from domains.errors import EhqError
from ehq_market.cli import check, discover, domains, experiments, ledger, runs
from ehq_market.cli.console import standard_streams
from ehq_market.config.settings import explain

BAD_INPUT, INTERRUPTED = 2, 130
OBJECTS_PER_COLLECTION = 50_000
# Raised by a name or a path whose bytes the locale could not decode.
NOT_TEXT = (UnicodeEncodeError, PydanticSerializationError)

app = App(
    name="ehq",
    help="Hierarchical reinforcement learning as a market of agents. Try: ehq run taxi-fuel",
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)
for each in (
    *runs.COMMANDS,
    *domains.COMMANDS,
    *check.COMMANDS,
    *discover.COMMANDS,
    *ledger.COMMANDS,
    *experiments.COMMANDS,
):
    app.command(each)


def command() -> int:
    """`main`, for a process of its own. Searching numba's many objects for garbage would take a
    fifth of a short run, most of it at exit."""
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    with standard_streams():
        try:
            return _status_of(arguments)
        except (CycloptsError, EhqError, MemoryError, *NOT_TEXT) as error:
            print("ehq:", " ".join(_message(error).splitlines()), file=sys.stderr)
            return BAD_INPUT
        except KeyboardInterrupt:
            return INTERRUPTED


def _status_of(arguments: Sequence[str] | None) -> int:
    try:
        status = app(
            arguments, print_error=False, exit_on_error=False, result_action="return_value"
        )
        return status or 0
    finally:
        sys.stdout.flush()


def _message(error: Exception) -> str:
    match error:
        case CycloptsError(__cause__=ValidationError() as cause):
            return explain(cause)
        case MemoryError():
            return "out of memory"
        case _ if isinstance(error, NOT_TEXT):
            return f"a name or a path is not text in this locale, so try PYTHONUTF8=1 ({error})"
    return str(error)
