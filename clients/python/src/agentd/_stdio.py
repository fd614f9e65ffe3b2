"""The process's own stdio, kept for the protocol alone. Knows nothing of what is sent."""

import asyncio
import functools
import os
import stat
import sys
from collections.abc import Callable

from ._peer import MAX_INCOMING_BYTES


@functools.cache
def claim() -> tuple[int, int] | None:
    """Moves the pipes to new descriptors, or returns `None` if there are none, as at a terminal.

    Replacing `sys.stdout` would not do: children and C libraries use the descriptors.
    """
    modes = [os.fstat(descriptor).st_mode for descriptor in (0, 1)]
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes):
        return None
    pipes = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    # Only now, so that what was printed earlier and is still buffered goes to stderr too.
    sys.stdout.flush()
    sys.stdout = sys.stderr
    return pipes


async def connect(pipes: tuple[int, int]) -> tuple[asyncio.StreamReader, Callable[[bytes], None]]:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(limit=MAX_INCOMING_BYTES)
    incoming, outgoing = os.fdopen(pipes[0], "rb", 0), os.fdopen(pipes[1], "wb", 0)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), incoming)
    transport, _ = await loop.connect_write_pipe(asyncio.Protocol, outgoing)
    return reader, transport.write
