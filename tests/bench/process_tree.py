"""CPU time and memory of processes, read from /proc."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import signal
import time
from collections import defaultdict
from pathlib import Path

from sample import Failure

Children = defaultdict[int, list[int]]

_ENDED = (FileNotFoundError, ProcessLookupError)


class ProcessTree:
    """Resource use of processes and their descendants."""

    def __init__(self, *roots: int) -> None:
        self._given = roots

    def pids(self) -> list[int]:
        children = _children()
        found = self._roots(children)
        for pid in found:
            found += children.pop(pid, [])
        return found

    def running(self) -> int:
        """How many of the processes have not ended."""
        count = 0
        for pid in self.pids():
            with contextlib.suppress(*_ENDED):
                count += _stat_fields(pid)[0] != "Z"
        return count

    def cpu_seconds(self) -> float:
        """User and system time so far, including that of processes which have ended."""
        total = 0.0
        for pid in self.pids():
            with contextlib.suppress(OSError):
                fields = _stat_fields(pid)
                total += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
                # The clock that clock_getcpuclockid(3) names: nanoseconds, where stat has ticks.
                total += time.clock_gettime(~pid << 3 | 2)
        return total

    def pss_mib(self) -> float:
        return self._sum_mib("smaps_rollup", "Pss")

    def anonymous_mib(self) -> float:
        """The part of the PSS that is no copy of a file, so that the kernel cannot drop it."""
        return self._sum_mib("smaps_rollup", "Pss_Anon")

    def peak_rss_mib(self) -> float:
        """The sum of each running process's own peak."""
        return self._sum_mib("status", "VmHWM")

    def _roots(self, children: Children) -> list[int]:
        return list(self._given)

    def _sum_mib(self, file: str, key: str) -> float:
        kib = 0
        for pid in self.pids():
            try:
                text = Path(f"/proc/{pid}/{file}").read_text(errors="replace")
            except _ENDED:
                continue
            except OSError as error:  # A sum without this process would be too low.
                raise Failure(f"could not read {key} of process {pid}: {error}") from None
            kib += sum(map(int, re.findall(rf"^{key}:\s+(\d+) kB", text, re.MULTILINE)))
        if not kib:
            raise Failure(f"no process is left to read {key} of")
        return kib / 1024


class NewProcesses(ProcessTree):
    """All that this process starts or adopts from now on."""

    def __init__(self) -> None:
        super().__init__()
        _adopt_orphans()
        self._earlier = _children()[os.getpid()]

    def kill(self) -> None:
        """Only children are signalled, as their ids cannot have come to mean other processes.

        Their own children are then adopted, and killed in the next round.
        """
        while roots := self._roots(_children()):
            for pid in roots:
                os.kill(pid, signal.SIGKILL)
            for pid in roots:
                os.waitpid(pid, 0)

    def _roots(self, children: Children) -> list[int]:
        return [pid for pid in children[os.getpid()] if pid not in self._earlier]


def _adopt_orphans() -> None:
    """Keep a helper that detaches from its agent below this process, where it is still counted."""
    set_child_subreaper = 36  # PR_SET_CHILD_SUBREAPER
    if ctypes.CDLL(None, use_errno=True).prctl(set_child_subreaper, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot adopt the agents' detached helpers")


def _children() -> Children:
    children: Children = defaultdict(list)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError, IndexError):
            children[int(_stat_fields(pid)[1])].append(pid)
    return children


def _stat_fields(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state onwards; the name before it may hold spaces."""
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
