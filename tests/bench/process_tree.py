"""CPU time and memory of processes, read from /proc."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections import defaultdict
from pathlib import Path

from sample import Failure


class ProcessTree:
    """Resource use of processes and their live descendants."""

    def __init__(self, *roots: int) -> None:
        self._roots = roots

    def pids(self) -> list[int]:
        children = defaultdict(list)
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(OSError, IndexError):
                children[int(_stat_fields(pid)[1])].append(pid)
        found = list(self._roots)
        for pid in found:
            found += children.pop(pid, [])
        return list(dict.fromkeys(found))

    def cpu_seconds(self) -> float:
        """User and system time so far, including children that were waited for."""
        total = 0.0
        for pid in self.pids():
            with contextlib.suppress(OSError, IndexError):
                fields = _stat_fields(pid)
                total += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
                # The clock that clock_getcpuclockid(3) names: nanoseconds, where stat has ticks.
                total += time.clock_gettime(~pid << 3 | 2)
        return total

    def pss_mib(self) -> float:
        return self._sum_mib("smaps_rollup", "Pss")

    def peak_rss_mib(self) -> float:
        return self._sum_mib("status", "VmHWM")

    def _sum_mib(self, file: str, key: str) -> float:
        kib = 0
        for pid in self.pids():
            with contextlib.suppress(OSError):
                text = Path(f"/proc/{pid}/{file}").read_text(errors="replace")
                kib += sum(map(int, re.findall(rf"^{key}:\s+(\d+) kB", text, re.MULTILINE)))
        if not kib:
            raise Failure(f"could not read {key} of process {self._roots[0]}")
        return kib / 1024


def _stat_fields(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state onwards; the name before it may hold spaces."""
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
