"""Where the tests run, and in what order."""

import gc
import os

from ehq_market.cli.app import OBJECTS_PER_COLLECTION

gc.set_threshold(OBJECTS_PER_COLLECTION)  # as the command does, for numba's sake
os.environ.pop("RAY_ADDRESS", None)  # or they would run on the developer's own cluster

# Workers take files in turn. With nothing compiled yet, they then compile different loops side by
# side, and the long files on Ray come early enough to leave no core idle at the end.
FIRST = ["test_cluster.py", "test_baselines.py", "test_optima.py", "test_check.py"]
FIRST += ["test_discovery.py", "test_strategies.py", "test_effectors.py", "test_faults.py"]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [*FIRST, item.path.name].index(item.path.name))
