"""The model server's end of a connection, which knows when its bytes arrived."""

from __future__ import annotations

import io
import socket
import struct
import time
from typing import Any

SO_TIMESTAMPNS = 35
TIMESPEC = struct.Struct("ll")


class TimedStream(io.RawIOBase):
    """The kernel notes the time, so no client is charged for the server's waking or decrypting."""

    def __init__(self, connection: socket.socket) -> None:
        self.arrived = float("nan")  # Of the last bytes read, in `time.monotonic()` seconds.
        self._connection = connection
        connection.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size, notes, _, _ = self._connection.recvmsg_into(
            [buffer], socket.CMSG_SPACE(TIMESPEC.size)
        )
        age_ns = 0  # Bytes that came before the option was set have no note.
        for _, _, note in notes:
            seconds, nanoseconds = TIMESPEC.unpack(note)
            age_ns = time.time_ns() - seconds * 10**9 - nanoseconds
        self.arrived = time.monotonic() - age_ns / 1e9
        return size

    def sendall(self, data: bytes | memoryview) -> None:
        self._connection.sendall(data)
