"""Byte streams to a daemon, by its socket or a child's stdio. Knows nothing of what is sent."""

import asyncio
import contextlib
import os
import socket
import struct
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from ._peer import MAX_INCOMING_BYTES, error

StrPath = str | os.PathLike[str]

# The longest path that every Unix takes as a socket's address.
MAX_SOCKET_PATH = 103
EXIT_SECONDS = 10


@dataclass
class Stream:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    child: asyncio.subprocess.Process | None = None

    def write(self, data: bytes) -> None:
        if not self.writer.is_closing():
            self.writer.write(data)

    async def close(self) -> None:
        self.writer.close()
        try:
            async with asyncio.timeout(EXIT_SECONDS):
                # Read to the end, or the child may block on a full pipe.
                await (self.child.communicate() if self.child else self.writer.wait_closed())
        except OSError:  # Which a timeout is.
            if not self.child:
                self.writer.transport.abort()
            elif self.child.returncode is None:
                self.child.kill()
                await self.child.wait()


def socket_path(env: Mapping[str, str]) -> Path:
    """Where the daemon that has this environment listens."""
    if env.get("AGENTD_SOCKET"):
        return Path(env["AGENTD_SOCKET"]).absolute()
    home = Path(env.get("AGENTD_HOME") or Path(env.get("HOME") or Path.home(), ".agentd"))
    home = home.absolute()
    if len(bytes(home / "agentd.sock")) <= MAX_SOCKET_PATH:
        return home / "agentd.sock"
    digest = 0xCBF29CE484222325  # FNV-1a, of each component and a slash.
    for byte in os.fsencode("".join(f"{part}/" for part in ("/", *home.parts[1:]))):
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return Path(f"/tmp/agentd-{os.geteuid()}/{digest:016x}.sock")


async def connect(path: Path) -> Stream | None:
    """`None` if nothing listens. Refuses another user, who would be sent our environment."""
    with contextlib.ExitStack() as cleanup:
        client = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        try:
            await _dial(client, path)
            if (user := _peer_user(client)) != os.geteuid():
                raise PermissionError(f"its other end belongs to another user (uid {user})")
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        except OSError as cause:
            advice = "check AGENTD_HOME and AGENTD_SOCKET"
            raise error("closed", f"cannot use {path}: {cause}; {advice}") from cause
        halves = await asyncio.open_unix_connection(sock=client, limit=MAX_INCOMING_BYTES)
        cleanup.pop_all()
        return Stream(*halves)


async def start_shared(program: StrPath, env: Mapping[str, str]) -> None:
    """The bridge starts the daemon, once however many race, and ends with its empty input."""
    child = await _run(program, "stdio", env=env, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE)
    _, complaint = await child.communicate()
    if child.returncode:
        raise error("closed", f"{program} failed: {complaint.decode(errors='replace').strip()}")


async def spawn(program: StrPath, env: Mapping[str, str], standalone: bool) -> Stream:
    arguments = ["stdio", "--standalone"] if standalone else ["stdio"]
    child = await _run(program, *arguments, env=env, stdin=PIPE, stdout=PIPE)
    assert child.stdout and child.stdin
    return Stream(child.stdout, child.stdin, child)


async def _run(program: StrPath, *arguments: str, **options: Any) -> asyncio.subprocess.Process:
    try:
        # In its own group, a Ctrl-C at the terminal reaches the frontend alone.
        return await asyncio.create_subprocess_exec(
            program, *arguments, process_group=0, limit=MAX_INCOMING_BYTES, **options
        )
    except OSError as cause:
        advice = "put agentd on PATH, or pass its path as `program`"
        raise error("closed", f"cannot run {program}: {cause.strerror}; {advice}") from cause


async def _dial(client: socket.socket, path: Path) -> None:
    client.setblocking(False)
    while True:
        try:
            return client.connect(bytes(path))
        except BlockingIOError:  # The backlog is full, which asyncio would take for success.
            await asyncio.sleep(0.002)


def _peer_user(client: socket.socket) -> int:
    # Linux's `ucred` and the `xucred` of macOS and FreeBSD both have the user second.
    if sys.platform == "linux":
        credentials = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    else:
        credentials = client.getsockopt(0, socket.LOCAL_PEERCRED, 128)
    return int(struct.unpack_from("II", credentials)[1])
