"""A real llama-server on loopback, with a model that `tests/interop/run` has installed."""

import contextlib
import os
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

CACHE = Path(os.environ["INTEROP_CACHE"])
PATIENCE_S = 400


def wait_for(what, holds):
    deadline = time.monotonic() + PATIENCE_S
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.1)


def is_healthy(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), direct.open(f"{url}/health", timeout=5):
        return True
    return False


@contextlib.contextmanager
def serving(model, template, alias, max_tokens):
    """Gives the server's address. It always picks the likeliest token."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--alias {alias} --host 127.0.0.1 --port {port} -c 8192 -np 1 -t 2 -n {max_tokens}"
    command = [
        CACHE / "llama/bin/llama-server",
        *("-m", CACHE / f"{model}.gguf", "--chat-template-file", template),
        *flags.split(),
        *("--temp", "0", "--offline", "--no-webui", "--log-disable"),
    ]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as server:
        try:
            url = f"http://127.0.0.1:{port}"
            wait_for("llama-server starts", lambda: is_healthy(url))
            yield url
        finally:
            server.terminate()
