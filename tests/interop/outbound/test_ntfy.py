"""Notifications, as a subscriber of a real ntfy server gets them."""

import contextlib
import json
import socket
import subprocess
import time
import urllib.request

from mock_model import Message
from world import CACHE, PATIENCE, World, calling, free_port

TOKEN = "tk_" + "a1b2c3d4e5" * 2 + "f6g7h8i9j"
# Nobody logs in with a password, so any well-formed hash does.
PASSWORD_HASH = "$2a$10$" + "a" * 53


class Ntfy(World):
    def setUp(self):
        super().setUp()
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        (self.root / "ntfy.yml").write_text("")
        options = {
            "config": self.root / "ntfy.yml",
            "listen-http": self.address,
            "auth-file": self.root / "users.db",
            "auth-default-access": "read-only",
            "auth-users": f"me:{PASSWORD_HASH}:admin",
            "auth-tokens": f"me:{TOKEN}",
            "log-level": "error",
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        server = self.start(CACHE / "ntfy/bin/ntfy", "serve", *flags)
        while server.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return
            time.sleep(0.02)
        self.fail("ntfy did not start")

    def subscribe(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://{self.address}/agents/json"
        stream = self.enterContext(direct.open(url, timeout=PATIENCE))
        self.assertEqual(json.loads(stream.readline())["event"], "open")
        return (event for event in map(json.loads, stream) if event["event"] == "message")

    def test_a_subscriber_hears_of_a_test_a_block_and_an_end(self):
        notify = {"ntfy": f"http://:{TOKEN}@{self.address}/agents"}
        self.script(Message("private"), calling("bash", command="rm -rf ../private"), notify=notify)
        messages = self.subscribe()
        self.output("agentctl", "web", "0", "--host", "box.example")
        self.assertIn("took a test message", self.output("agentctl", "notify"))
        self.assertIn("This is a test", next(messages)["message"])

        run = ["agentctl", "run", "--detach", "--on-ask", "wait", "private words", "--name"]
        self.output(*run, "größe\r\nX-Tags: 日本")
        finished = next(messages)
        self.assertEqual(finished["message"], "größe X-Tags: 日本 has finished")
        self.assertEqual(finished["tags"], ["white_check_mark"])

        session = self.output(*run, "login").strip()
        blocked = next(messages)
        expected = {
            "title": "agentd",
            "message": "login is blocked, and waits for your answer",
            "priority": 4,
            "click": f"https://box.example/app/#/session/{session}",
        }
        self.assertEqual({key: blocked[key] for key in expected}, expected)
        self.assertNotIn("private", json.dumps([finished, blocked]))

    def test_a_topic_that_needs_a_login_is_reported(self):
        self.script(notify={"ntfy": f"http://{self.address}/agents"})
        options = {"env": self.env, "capture_output": True, "text": True, "timeout": PATIENCE}
        tried = subprocess.run(["agentctl", "notify", "--json"], **options)
        self.assertEqual(tried.returncode, 1)
        self.assertRegex(json.loads(tried.stdout)[0]["error"], "403.*check the credentials")
