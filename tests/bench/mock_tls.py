"""TLS for the model server: a scratch certificate authority, and its end of a connection."""

from __future__ import annotations

import contextlib
import io
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mock_socket import TimedStream

PIECE_BYTES = 256 * 1024

# With a file of its own, openssl adds none of the extensions that the system's file asks for.
OPENSSL_CONFIG = """\
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[server]
basicConstraints = critical, CA:FALSE
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth
authorityKeyIdentifier = keyid
subjectAltName = IP:127.0.0.1
"""


@dataclass(frozen=True)
class Authority:
    """A certificate for clients to trust, and a context for 127.0.0.1 that it has signed."""

    certificate: Path
    server: ssl.SSLContext

    @classmethod
    def create(cls, folder: Path) -> Self:
        folder.mkdir()
        (folder / "openssl.cnf").write_text(OPENSSL_CONFIG)
        _issue(folder, "authority")
        _issue(folder, "server", "-CA", "authority.pem", "-CAkey", "authority.key")
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.load_cert_chain(folder / "server.pem", folder / "server.key")
        server.set_alpn_protocols(["http/1.1"])
        return cls(folder / "authority.pem", server)


class TlsStream(io.RawIOBase):
    """The server's end of a connection.

    An `ssl.SSLSocket` makes system calls for each record of 16 KiB, which a fast client would
    wait for. This moves many records with one call.
    """

    def __init__(self, connection: TimedStream, context: ssl.SSLContext) -> None:
        self._connection = connection
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._piece = memoryview(bytearray(PIECE_BYTES))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """The first read also answers the handshake."""
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                # Given a buffer, `read` returns a count, which its type does not say.
                count: Any = self._tls.read(len(buffer), buffer)
                return int(count)
            self._send_records()
            size = self._connection.readinto(self._piece)
            if size == 0:
                return 0
            self._incoming.write(self._piece[:size])

    def sendall(self, data: memoryview) -> None:
        while data:
            data = data[self._tls.write(data[:PIECE_BYTES]) :]
            if not data or self._outgoing.pending >= PIECE_BYTES:
                self._send_records()

    def _send_records(self) -> None:
        if self._outgoing.pending:
            self._connection.sendall(self._outgoing.read())


def _issue(folder: Path, name: str, *signer: str) -> None:
    argv = ["openssl", "req", "-x509", "-config", "openssl.cnf", "-extensions", name]
    argv += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-days", "2"]
    argv += ["-subj", f"/CN=Benchmark {name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    done = subprocess.run([*argv, *signer], cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise OSError(f"openssl made no certificate; it has to be version 3: {done.stderr.strip()}")
