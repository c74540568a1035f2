"""Refusing what cannot fit in memory, before any of it is taken.

A `MemoryError` would come too late, and on Linux seldom comes at all: the process is killed.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# Asking the system takes longer than a small solve does.
_LEAST_BYTES_TO_CHECK = 100_000_000
_NUMBERS_IN_A_BLOCK = 250_000
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# By controller, which version 2 leaves unnamed: the limit, the use, and the use that is only cache.
_CGROUP_FIELDS = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def require(n_bytes: float, what: str) -> None:
    """Raise a `ValueError` that names `what`, unless `n_bytes` more bytes fit in memory."""
    if not fits(n_bytes):
        free, limit = min(_headrooms())
        raise ValueError(
            f"{what} needs about {_in_words(n_bytes)} of memory, "
            f"but only {_in_words(max(free, 0))} is free {limit}"
        )


def fits(n_bytes: float) -> bool:
    """Whether `n_bytes` more bytes fit in the machine, the container and the process's limits."""
    return n_bytes < _LEAST_BYTES_TO_CHECK or n_bytes <= min(_headrooms())[0]


def blocks(count: int, size_each: float, most: float = _NUMBERS_IN_A_BLOCK) -> Iterator[slice]:
    """Slices of `range(count)` of about `most` in size, for small temporaries and for Ctrl-C."""
    step = max(1, int(most // max(size_each, 1)))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def _headrooms() -> Iterator[tuple[int, str]]:
    import psutil  # Only now: a training worker never needs it.

    yield psutil.virtual_memory().available, "on this machine"
    if psutil.LINUX:  # macOS does not enforce these limits, and Windows has none of them.
        process = psutil.Process()
        use = process.memory_info()
        for kind, used in ((psutil.RLIMIT_AS, use.vms), (psutil.RLIMIT_DATA, use.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - used, "under this process's limit"
        for free in _cgroup_headrooms():
            yield free, "under this container's limit"


def _cgroup_headrooms() -> Iterator[int]:
    """One for each group that sets a limit, from the process's own up to the root."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in _CGROUP_FIELDS:
            limit, use, cache = _CGROUP_FIELDS[controller]
            own = Path(name.lstrip("/"))
            for group in (own, *own.parents):
                folder = _CGROUP_ROOT / controller / group
                # A container sees only some of the groups, and "max" stands for no limit.
                with suppress(OSError, ValueError):
                    free = int((folder / limit).read_text()) - int((folder / use).read_text())
                    counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield free + int(counts.get(cache, 0))


def _in_words(n_bytes: float) -> str:
    # In whole numbers, because an absurd request can be too large for a float.
    gigabytes, megabytes = divmod(int(n_bytes) // 10**6, 1000)
    return f"{gigabytes:,}.{megabytes // 100} GB" if gigabytes else f"{megabytes} MB"
