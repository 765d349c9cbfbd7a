"""Free memory, read from a copy of the files that Linux keeps."""

from functools import partial

import pytest

from ehq_market import EhqError, run
from ehq_market.running.free_memory import free_bytes

MB = 2**20


def machine(root, membership, files):
    for path, text in {"../../../proc/self/cgroup": membership, **files}.items():
        file = (root / "sys/fs/cgroup" / path).resolve()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")
    return root


def version_2(group, limit):
    stat = f"anon {30 * MB}\nactive_file {4 * MB}\ninactive_file {6 * MB}"
    figures = {"max": limit, "current": 40 * MB, "stat": stat}
    return {f"{group}/memory.{name}": text for name, text in figures.items()}


VERSION_1 = {
    "memory/memory.limit_in_bytes": 100 * MB,
    "memory/memory.usage_in_bytes": 40 * MB,
    "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {10 * MB}",
}


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", version_2(".", 100 * MB)),
        ("0::/job/step", version_2("job", 100 * MB) | version_2("job/step", "max")),
        ("4:memory:/docker/unseen\n1:cpu:/\n0::/", VERSION_1),
    ],
    ids=["container", "batch job", "version 1"],
)
def test_a_limit_leaves_what_is_not_used_or_is_only_cache(tmp_path, membership, files):
    assert free_bytes(machine(tmp_path, membership, files)) == 70 * MB


def test_with_no_limit_the_machines_memory_counts(tmp_path):
    assert free_bytes(tmp_path) > 100 * MB
    assert free_bytes(machine(tmp_path, "0::/", version_2(".", "max"))) > 100 * MB


def test_actors_that_would_not_fit_the_container_are_refused(tmp_path, monkeypatch):
    root = machine(tmp_path, "0::/", version_2(".", 235 * MB))
    monkeypatch.setattr("ehq_market.running.market_setup.free_bytes", partial(free_bytes, root))
    with pytest.raises(EhqError, match=r"processes need more than the 0\.2 GB that is free"):
        run("ho1", out=tmp_path / "run")
