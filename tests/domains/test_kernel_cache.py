"""A kernel is compiled again after a change to any of our source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import domains
from domains.arrays import kernel

RULE = """
from domains.arrays import kernel
from ehq_market.prices import PRICE

@kernel
def price():
    return PRICE
"""
SCRIPT = "from economy.rule import price; print(price(), len(price.stats.cache_hits))"


@pytest.fixture
def install(tmp_path):
    """Our packages in miniature."""
    for package in ("actors", "domains", "economy", "ehq_market"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").touch()
    for name in ("arrays.py", "kernel_cache.py", "source.py"):
        shutil.copy(Path(domains.__file__).with_name(name), tmp_path / "domains")
    (tmp_path / "economy/rule.py").write_text(RULE)
    (tmp_path / "ehq_market/prices.py").write_text("PRICE = 1")
    return tmp_path


def price_and_hits(install):
    environment = os.environ | {"XDG_CACHE_HOME": str(install / "home"), "NUMBA_CACHE_DIR": ""}
    printed = subprocess.check_output([sys.executable, "-Bc", SCRIPT], cwd=install, env=environment)
    return tuple(map(int, printed.split()))


@pytest.mark.slow
def test_a_change_in_another_package_replaces_the_cache(install):
    assert [price_and_hits(install), price_and_hits(install)] == [(1, 0), (1, 1)]
    (install / "ehq_market/prices.py").write_text("PRICE = 2")
    assert price_and_hits(install) == (2, 0)
    assert len(list(install.rglob("*.nbi"))) == 1


@pytest.mark.slow
def test_a_read_only_install_uses_the_users_cache_or_none(install):
    # A file in a folder's place stops even root.
    (install / "economy/__pycache__").touch()
    (install / "home").touch()
    assert price_and_hits(install) == (1, 0)
    (install / "home").unlink()
    assert price_and_hits(install) == (1, 0)
    assert list(install.glob("home/numba/*/kernels-*/*.nbi"))


def test_a_users_own_functions_are_cached_as_before():
    def nothing():
        pass

    assert "kernels-" in kernel(nothing).stats.cache_path
    assert "kernels-" not in numba.njit(cache=True)(nothing).stats.cache_path
