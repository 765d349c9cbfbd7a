"""The steps at which any learner pauses, so that its policy can be checked."""

MAX_SILENCE = 0.5  # seconds, after which it pauses regardless
MAX_EMPTY_EPISODES = 100_000


def stride_from(milestone: int, worlds: int = 1) -> int:
    """How far the next milestone is. The policy is checked at each, and no round passes one."""
    return max(worlds, milestone // 10)
