"""How much more memory this process can have."""

import math
import sys
from contextlib import suppress
from pathlib import Path

# Each holds a container's limit, and the file and key of the memory that it cannot give back.
_CONTROL_GROUPS = (
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon"),
    (
        "/sys/fs/cgroup/memory/memory.limit_in_bytes",
        "/sys/fs/cgroup/memory/memory.stat",
        "total_rss",
    ),
)


def free_bytes() -> float:
    """The least that the machine, a container and `ulimit` leave. Infinite except on Linux."""
    free = [math.inf]
    if sys.platform == "linux":
        import resource

        with suppress(OSError, KeyError):
            machine, process = _table("/proc/meminfo"), _table("/proc/self/status")
            for kind, key in (resource.RLIMIT_AS, "VmSize:"), (resource.RLIMIT_DATA, "VmData:"):
                if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                    free.append(limit - 1024 * process[key])
            free.append(1024 * (machine["MemAvailable:"] + machine["SwapFree:"]))
        for limit_file, usage_file, key in _CONTROL_GROUPS:
            with suppress(OSError, KeyError, ValueError):  # no such group, or a limit of "max"
                free.append(int(Path(limit_file).read_bytes()) - _table(usage_file)[key])
    return max(min(free), 0)


def _table(path: str) -> dict[str, int]:
    lines = map(bytes.split, Path(path).read_bytes().splitlines())
    return {line[0].decode(): int(line[1]) for line in lines if line[1:] and line[1].isdigit()}
