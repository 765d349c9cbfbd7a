from ehq_market.config.settings import STEP_CAP


def drive(engine, steps=None, stop_if_settled=False):
    """Learn for so many steps in all. With none given, learn until settled."""
    steps, stop_if_settled = steps or STEP_CAP, stop_if_settled or steps is None
    while True:
        progress = engine.advance(steps, stop_if_settled)
        if progress.steps >= steps or (stop_if_settled and progress.settled):
            return progress
