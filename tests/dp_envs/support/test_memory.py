"""What counts as free memory."""

import sys

import psutil
import pytest

from dp_envs.support import memory

MB = 10**6


def test_the_refusal_names_the_thing_and_both_amounts():
    with pytest.raises(ValueError, match=r"^the moon needs about 1,000,000.0 GB .* only \d.*B is"):
        memory.require(10**15, "the moon")


def test_a_small_request_asks_nothing_of_the_system(monkeypatch):
    monkeypatch.delattr(psutil, "virtual_memory")
    assert memory.fits(99 * MB)


@pytest.mark.skipif(sys.platform != "linux", reason="needs cgroups")
@pytest.mark.parametrize(
    ("line", "folder", "limit", "use", "cache"),
    [
        ("0::/pod/job", "pod", "memory.max", "memory.current", "inactive_file"),
        (
            "4:memory:/docker/unseen",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
        ),
    ],
)
def test_a_containers_limit_counts(line, folder, limit, use, cache, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    (tmp_path / folder / "job").mkdir(parents=True)
    (tmp_path / folder / "job" / limit).write_text("max\n")
    (tmp_path / folder / limit).write_text(f"{500 * MB}\n")
    (tmp_path / folder / use).write_text(f"{400 * MB}\n")
    (tmp_path / folder / "memory.stat").write_text(f"anon 1\n{cache} {50 * MB}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    assert memory.fits(150 * MB)
    with pytest.raises(ValueError, match="only 150 MB is free under this container's limit"):
        memory.require(151 * MB, "it")
