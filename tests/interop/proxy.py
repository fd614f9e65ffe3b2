"""A Unix socket in front of the daemon's, which drops or alters what passes."""

import asyncio
import contextlib
import json


class Proxy:
    def __init__(self, path, target):
        self.path, self._target = path, target
        self.connections = 0
        # While it is clear, a new connection is accepted and not yet served.
        self.gate = asyncio.Event()
        self.gate.set()
        # Each takes a message from the daemon. The connection is cut halfway through its line.
        self.cut_at = lambda message: False
        self.alter = lambda message: message
        self._tasks = set()

    async def __aenter__(self):
        self._server = await asyncio.start_unix_server(self._serve, self.path)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self.cut()

    async def cut(self):
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks)

    async def _serve(self, from_client, to_client):
        self.connections += 1
        self._tasks.add(asyncio.current_task())
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.ExitStack() as stack:
            stack.callback(to_client.close)
            await self.gate.wait()
            from_daemon, to_daemon = await asyncio.open_unix_connection(self._target, limit=1 << 26)
            stack.callback(to_daemon.close)
            stack.callback(asyncio.create_task(_copy(from_client, to_daemon)).cancel)
            async for line in from_daemon:
                message = json.loads(line)
                if self.cut_at(message):
                    to_client.write(line[: len(line) // 2])
                    return
                to_client.write(json.dumps(self.alter(message)).encode() + b"\n")


async def _copy(reader, writer):
    with contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
        writer.write_eof()
