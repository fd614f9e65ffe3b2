"""Temporal behind TLS with a private CA, a client certificate and an API key."""

import asyncio
import base64
import contextlib
import json
import re
import ssl
import subprocess
import threading

from fleet import BRANCH, Fleet, bash, diligent

# HPACK's Huffman code gives these characters five bits each, counting up from 0.
SHORTEST = "012aceiost"
API_KEY = "test0access1cassette2"


def has_key(sent):
    code = "".join(f"{SHORTEST.index(character):05b}" for character in API_KEY)
    return API_KEY.encode() in sent or code in "".join(f"{byte:08b}" for byte in sent)


class Gateway:
    """Ends TLS in front of the server, and keeps what each client that it let in has sent."""

    def __init__(self, folder, port):
        self.port, self.sent = port, []
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
        self.context.load_cert_chain(folder / "server.pem", folder / "server.key")
        self.context.verify_mode = ssl.CERT_REQUIRED
        self.context.set_alpn_protocols(["h2"])

    def __enter__(self):
        self.runner, self.closed = asyncio.Runner(), asyncio.Event()
        listening = asyncio.start_server(self.serve, "127.0.0.1", 0, ssl=self.context)
        self.listener = self.runner.run(listening)
        self.address = f"127.0.0.1:{self.listener.sockets[0].getsockname()[1]}"
        self.thread = threading.Thread(target=self.runner.run, args=[self.closed.wait()])
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.runner.get_loop().call_soon_threadsafe(self.closed.set)
        self.thread.join()
        self.listener.close()
        self.runner.close()

    async def serve(self, from_client, to_client):
        self.sent.append(sent := bytearray())
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.port)
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(
                self.relay(from_client, to_server, sent),
                self.relay(from_server, to_client, bytearray()),
            )

    async def relay(self, reader, writer, copy):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(1 << 16):
                copy += data
                writer.write(data)


class Tls(Fleet):
    def certify(self, name, *extensions):
        command = ["openssl", "req", "-x509", "-config", "/dev/null", "-subj", f"/CN={name}"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        command += [] if name == "ca" else ["-CA", "ca.pem", "-CAkey", "ca.key"]
        command += [f"-addext={extension}" for extension in extensions]
        subprocess.run(command, cwd=self.root, check=True, capture_output=True)

    def test_a_job_runs_over_mutual_tls_and_the_api_key_goes_to_temporal_alone(self):
        self.certify("ca", "basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign")
        self.certify("server", "subjectAltName=IP:127.0.0.1", "extendedKeyUsage=serverAuth")
        self.certify("client", "extendedKeyUsage=clientAuth")
        gateway = self.enterContext(Gateway(self.root, self.server.port))
        self.env |= {"TEMPORAL_ADDRESS": gateway.address, "TEMPORAL_API_KEY": API_KEY}
        self.assertIn("UnknownIssuer", self.finish(self.start("watch"), 1)[1])
        self.env["TEMPORAL_TLS_SERVER_CA_CERT_PATH"] = str(self.root / "ca.pem")
        self.assertIn("cannot reach Temporal", self.finish(self.start("watch"), 1)[1])
        self.assertEqual(gateway.sent, [])
        self.env["TEMPORAL_TLS_CLIENT_CERT_PATH"] = str(self.root / "client.pem")
        self.env["TEMPORAL_TLS_CLIENT_KEY_PATH"] = str(self.root / "client.key")

        self.play(lambda task: [bash("env > seen.txt"), *diligent(task)])
        repository = self.repository()
        self.worker("one")
        self.job("a")
        output, errors = self.finish(self.submit(repository, "--address", gateway.address))
        self.assertEqual(self.committed(repository), ["a"])
        self.assertEqual([has_key(sent) for sent in gateway.sent], [True, True])

        [job] = json.loads(output)
        history = json.dumps(self.server.ask("workflow", "show", "-w", job["jobId"]))
        payloads = b"".join(map(base64.b64decode, re.findall(r'"data": "([^"]+)"', history)))
        self.assertIn(b"Migrate", payloads)
        self.assertIn("PATH=", self.show(repository, "seen.txt"))
        self.assertNotIn("TEMPORAL_", self.show(repository, "seen.txt"))
        home = [path.read_bytes() for path in (self.root / "one").rglob("*") if path.is_file()]
        texts = [output, errors, history, self.git(repository, "log", "-p", BRANCH)]
        self.assertNotIn(API_KEY.encode(), b"".join([payloads, *home, *map(str.encode, texts)]))
