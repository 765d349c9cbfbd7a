"""A digest of all our source, by which to tell whether a saved result came from this very code."""

import hashlib
from pathlib import Path

PACKAGES = ("actors", "domains", "economy", "ehq_market")


def _digest(root: Path) -> str:
    digest = hashlib.sha256()
    for package in PACKAGES:
        for folder, folders, names in (root / package).walk():
            folders[:] = sorted(name for name in folders if name != "__pycache__")
            # A name such as `.#arrays.py` is an editor's lock, and no module.
            for name in sorted(name for name in names if name.endswith(".py") and name[0] != "."):
                digest.update(name.encode(errors="replace") + (folder / name).read_bytes())
    return digest.hexdigest()[:16]


# Taken on import, since the files may change under a process that has already loaded them.
SOURCE_DIGEST = _digest(Path(__file__).parents[1])
