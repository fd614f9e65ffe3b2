"""SIGKILL to the daemon or to its relay in the hand-over of `daemon restart`.

Meanwhile one session runs a command, one streams, one waits at a dialog, one waits for a background
command, and one has no file.
"""

import contextlib
import json
import os
import signal
import time
from collections import Counter
from pathlib import Path

from frontend import Refused, eventually, tagged
from phases import Campaign, Series
from world import AGENTD, Case, command_of, size

# The program that the daemon is to become. It notes each start, as a relay or as the daemon.
PROGRAM = """#!/bin/sh
echo "$$ $1" >> '{starts}'
exec '{agentd}' "$@"
"""
# It says that it has begun, waits for the file $2, and says that it has ended.
COMMAND = """
echo "began-$1" >> calls
until [ -e "$2" ]; do sleep 0.02; done
echo "ended-$1" | tee -a calls
"""
# More than a socket holds, so that the relay cannot write the state back and leave.
LARGE = "so that the state is large " * 12000
OF_THE_DAEMON = [
    "trying the program",
    "waiting for the runs",
    "passing the state",
    "at the exec",
    "taking up the sessions",
    "just after the restart",
]
OF_THE_RELAY = ["relay: trying the program", "relay: passing the state", "relay: at the exec"]


class Restarts(Case):
    def test_a_killed_hand_over_loses_nothing_and_can_be_repeated(self):
        Campaign(self, RestartSeries, size("RESTARTS", 5, 207)).run()


class RestartSeries(Series):
    PHASES = OF_THE_DAEMON + OF_THE_RELAY

    def __init__(self, *arguments):
        super().__init__(*arguments)
        root = self.world.root
        self.program, self.starts, self.script = root / "agentd", root / "starts", root / "work.sh"
        self.program.write_text(PROGRAM.format(starts=self.starts, agentd=AGENTD))
        self.program.chmod(0o755)
        self.script.write_text(COMMAND)
        self.world.start()

    def kill_during(self, aim):
        self.begin_work()
        self.starts.write_text("")
        self.restarter = self.world.connect()
        self.request = self.restarter.send("daemon/restart", program=str(self.program))
        if aim in OF_THE_RELAY:
            phases = ((f"relay: {name}", is_over) for name, is_over in self.phases())
            has_killed = self.follow(phases, aim, self.has_died, self.kill_relay)
        else:
            has_killed = self.follow(self.phases(), aim, self.has_died, self.kill_daemon)
        if has_killed and aim in OF_THE_DAEMON:
            self.check_crash()
            return
        self.release("command")
        eventually("the restart ends", lambda: self.has_reply() or self.has_died())
        with self.promise("the daemon goes on if the new program fails"):
            assert not self.has_died(), f"it has exited: {self.world.log.read_text()[-300:]}"
        if self.has_died():
            self.check_crash()
        else:
            self.check_all_goes_on(has_killed)

    def begin_work(self):
        world = self.world
        world.hang_up()
        project = self.project = world.project()
        (project / "calls").touch()
        (project / ".gitignore").write_text("calls\n")
        self.sessions = {
            "command": world.session(project),
            "stream": world.session(project),
            "dialog": world.session(project),
            "background": world.session(project, tools=["+background"]),
        }
        self.unfiled = world.session(project, noSession=True)
        self.unfiled.run(f"say {LARGE}")
        waiting = {name: f"sh {self.script} {name} {self.gate(name)}" for name in self.sessions}
        orders = {
            "command": f"bash {waiting['command']}",
            "dialog": "bash mkdir asked && echo allowed >> calls",
            "background": f"call background {json.dumps({'command': waiting['background']})}",
        }
        self.runs = {name: self.sessions[name].prompt(order) for name, order in orders.items()}
        self.dialog = self.sessions["dialog"].event("dialog_open")["dialog"]["dialogId"]
        eventually("both commands have begun", lambda: len(self.calls()) == 2)
        for name in self.random.choices(list(orders), k=self.random.randint(0, 3)):
            delivery = self.random.choice(["steer", "followUp"])
            self.sessions[name].prompt("say queued", delivery=delivery)
        self.runs["stream"] = self.sessions["stream"].prompt(f"stream {self.random.randint(5, 40)}")

    def phases(self):
        def is_gone(number):
            relays = self.started("relay")
            return len(relays) >= number and not Path(f"/proc/{relays[number - 1]}").exists()

        yield "trying the program", lambda: is_gone(1) or self.has_reply()
        self.release("command")
        yield "waiting for the runs", lambda: len(self.started("relay")) > 1 or self.has_reply()
        yield "passing the state", lambda: self.started("serve") or self.has_reply()
        yield "at the exec", lambda: is_gone(2) or self.has_reply()
        yield "taking up the sessions", self.has_reply
        self.sessions["dialog"].start("session/prompt", text=tagged("say later"))
        end = time.monotonic() + 0.02
        yield "just after the restart", lambda: time.monotonic() > end

    def kill_relay(self):
        """Says whether there was one."""
        for relay in self.started("relay")[-1:]:
            with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(relay)) as process:
                # At the exec, it has ended by itself unless the new program depends on it.
                if relay in self.world.children() and (command_of(relay) or self.started("serve")):
                    signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
                    return True
        return False

    def check_crash(self):
        world, killed = self.world, self.sessions
        world.restart()
        self.children.update(self.started("relay"))
        self.check_no_process_is_left()
        self.sessions = {name: world.open(frontend.path) for name, frontend in killed.items()}
        for name, frontend in self.sessions.items():
            stored, snapshot = world.stored(frontend), frontend.snapshot
            with self.promise("acknowledged prompts and announced entries are there"):
                stored.check_holds(killed[name].announced())
                queued = [prompt["text"] for prompt in snapshot["queue"]]
                lost = killed[name].acknowledged().keys() - {*stored.prompts(), *queued}
                assert not lost, f"the session with the {name} has lost {lost}"
                self.found["acknowledged prompts"] += len(killed[name].acknowledged())
                self.found["announced entries"] += len(killed[name].announced())
            with self.promise("a run that was cut short waits for `continue`"):
                assert snapshot["status"] == "idle", snapshot["status"]
                if name in ("dialog", "background"):
                    assert snapshot.get("interrupted"), f"the {name}'s run is not interrupted"
                    self.found["interrupted runs"] += 1
        self.repeat_restart()
        for name, frontend in self.sessions.items():
            with self.promise("the sessions go on, and deliver their queues"):
                end = frontend.run("say back")
                assert (end["outcome"], end["text"]) == ("done", "back"), end
                stored = world.stored(frontend)
                stored.check_pairs()
                prompts = Counter(stored.prompts())
                assert all(prompts[text] == 1 for text in killed[name].acknowledged()), prompts
        with self.promise("no call runs twice, or without its approval"):
            calls = [call for call in self.calls() if call != "ended-command"]
            assert sorted(calls) == ["began-background", "began-command"], calls

    def check_all_goes_on(self, has_killed):
        try:
            self.restarter.result(self.request)
        except Refused as refusal:
            if not (has_killed and "did not come up" in refusal.message):
                raise
        if has_killed:
            self.repeat_restart()
        self.sessions["dialog"].do("dialog/answer", dialogId=self.dialog, optionId="allow")
        self.release("background")
        for name, frontend in self.sessions.items():
            with self.promise("each run goes on under its id, and loses nothing"):
                end = frontend.event("run_end", runId=self.runs[name])
                assert end["outcome"] == "done", end
                for run in frontend.acknowledged().values():
                    frontend.event("run_end", runId=run)
                stored = self.world.stored(frontend)
                stored.check_holds(frontend.announced())
                stored.check_pairs()
                assert sorted(stored.prompts()) == sorted(frontend.acknowledged()), stored.prompts()
                self.found["runs that went on"] += 1
        with self.promise("each call runs once, and a background command is still followed"):
            once = ["allowed", "began-background", "began-command"]
            assert sorted(self.calls()) == [*once, "ended-background", "ended-command"]
            news = self.world.stored(self.sessions["background"]).customs("agentd.background")
            assert "ended-background" in str(news), news
        with self.promise("a session with no file is kept"):
            entries = self.unfiled.do("session/entries")["entries"]
            assert entries[-1] == self.unfiled.announced()[-1], entries[-1]
        with self.promise("no process is left"):
            eventually("the commands have ended", lambda: not self.world.tool_processes())
            left = [pid for pid in self.started("relay") if pid in self.world.children()]
            assert not left, f"these relays are left: {left}"

    def repeat_restart(self):
        with self.promise("repeating the command restarts the daemon"):
            before = len(self.started("serve"))
            daemon = self.world.connect().call("daemon/restart", program=str(self.program))
            pid = self.world.daemon.pid
            assert (daemon["pid"], self.started("serve")[before:]) == (pid, [pid]), daemon

    def started(self, role):
        lines = (line.split() for line in self.starts.read_text().splitlines())
        return [int(pid) for pid, first_argument in lines if first_argument == role]

    def gate(self, name):
        return self.project.with_name(f"{self.project.name}-{name}")

    def release(self, name):
        self.gate(name).touch()

    def calls(self):
        return (self.project / "calls").read_text().split()

    def has_reply(self):
        return self.request in self.restarter.replies

    def has_died(self):
        return self.world.daemon.poll() is not None
