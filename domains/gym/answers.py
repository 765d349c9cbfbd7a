"""What `reset` and `step` must return, and what to say when they do not."""

import re
import reprlib
import traceback
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from domains.errors import DomainError
from domains.simulator import as_reward

REMEDIES = {
    "reset": "define reset(self, *, seed=None, options=None), call super().reset(seed=seed) in it, "
    "and return (observation, info), where info is a dict",
    "step": "return (observation, reward, terminated, truncated, info), where info is a dict",
}
OLD_SIGNATURE = re.compile(r"reset\(\) got an unexpected keyword argument '(seed|options)'")


def of_reset(answer: Any) -> tuple[Any, Mapping[str, Any]]:
    match answer:
        case [observation, Mapping() as info]:
            return observation, info
    raise _wrong_api("reset", f"it returns {reprlib.repr(answer)}")


def of_step(answer: Any) -> tuple[Any, float, bool, bool, Mapping[str, Any]]:
    match answer:
        case [observation, reward, terminated, truncated, Mapping() as info]:
            is_plain = type(terminated) is type(truncated) is bool  # np.size is slow on those
            if not is_plain and (np.size(terminated) != 1 or np.size(truncated) != 1):
                flags = f"{reprlib.repr(terminated)} and {reprlib.repr(truncated)}"
                raise DomainError(f"terminated and truncated must each be one bool, not {flags}")
            return observation, as_reward(reward), bool(terminated), bool(truncated), info
    raise _wrong_api("step", f"it returns {reprlib.repr(answer)}")


def diagnosed(error: Exception) -> Exception:
    """The error, or its cause if that is the old API. A wrapper, such as the time limit that an id
    brings, trips over an old answer before we can see it."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    method, text = frame.f_code.co_name, str(error)
    if isinstance(error, TypeError) and OLD_SIGNATURE.search(text):
        return _wrong_api("reset", text)
    in_wrapper = method in REMEDIES and isinstance(frame.f_locals.get("self"), gymnasium.Wrapper)
    if in_wrapper and isinstance(error, TypeError | ValueError) and "unpack" in text:
        return _wrong_api(method, f"a wrapper cannot read its answer: {text}")
    return error


def _wrong_api(method: str, symptom: str) -> DomainError:
    return DomainError(
        f"it follows the old Gym API, or at least not Gymnasium's ({symptom}): {REMEDIES[method]}"
    )
