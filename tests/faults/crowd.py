"""Several frontends that do random things to one session, and what has to hold afterwards."""

import contextlib
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from frontend import Refused, tagged
from replay import View, check_events
from stored import role

# Losing a race is no fault.
EXPECTED = {"busy", "aborted", "dialog_closed"}


class Crowd:
    def __init__(self, world, seed, members=3):
        self.world, self.witness = world, world.session()
        self.witness.run("say hello")
        self.members = [Member(self, random.Random(f"{seed} {n}")) for n in range(members)]

    def play(self, steps):
        with ThreadPoolExecutor(len(self.members)) as threads:
            list(threads.map(lambda member: member.play(steps), self.members))
        self.settle()

    def settle(self):
        """Denies what is still asked, lets every promised run end, and delivers the queue."""
        witness, denied = self.witness, set()

        def has_ended():
            return promised <= {end["runId"] for end in witness.seen("run_end")}

        def asked():
            return {event["dialog"]["dialogId"] for event in witness.seen("dialog_open")} - denied

        promised = set(self.acknowledged().values())
        while not has_ended():
            witness.wait("the promised runs' ends", lambda: has_ended() or asked())
            for dialog in asked():
                denied.add(dialog)
                with expecting():
                    witness.do("dialog/answer", dialogId=dialog, optionId="deny")
        # A move that its frontend did not wait for may still hold the session. Then this queues.
        end = witness.run("say goodbye", onAsk="deny")
        assert end["outcome"] == "done", end
        for member in self.members:
            member.attach()
            frontend = member.frontend
            frontend.wait("the last event", lambda f=frontend: f.seq >= witness.seq)

    def check(self):
        """Returns counts of what happened."""
        witness, stored = self.witness, self.world.stored(self.witness)
        check_events(witness.events)
        stored.check_pairs()
        assert not stored.torn and witness.announced() == stored.entries, "the file differs"
        for frontends in [[witness], *(member.frontends for member in self.members)]:
            view = View(frontends, witness)
            assert view.transcript() == stored.branch(), "a frontend ends with another transcript"

        aborts = [result for _, result in self.answered("session/abort")]
        handed_back = [prompt["text"] for result in aborts for prompt in result["prompts"]]
        fates, accepted = (
            Counter(stored.prompts() + handed_back),
            Counter(list(self.acknowledged())),
        )
        assert fates == accepted, f"lost: {accepted - fates}; repeated: {fates - accepted}"
        self.check_dialogs()

        counts = Counter(f"runs {end['outcome']}" for end in witness.seen("run_end"))
        counts["prompts"], counts["prompts handed back"] = len(accepted), len(handed_back)
        counts["tool calls"] = len(stored.with_role("toolResult"))
        counts["compactions"] = sum(entry["type"] == "compaction" for entry in stored.entries)
        counts["moves"] = len(witness.seen("branch_changed"))
        counts["dialogs"] = len(witness.seen("dialog_open"))
        counts.update(
            "attaches resumed" if result["resumed"] else "attaches afresh"
            for _, result in self.answered("session/attach")
        )
        return counts

    def check_dialogs(self):
        witness = self.witness
        answers = {
            close["dialogId"]: close["answer"]["optionId"]
            for close in witness.seen("dialog_close")
            if close["reason"] == "answered"
        }
        won = [(p["dialogId"], p["optionId"]) for p, _ in self.answered("dialog/answer")]
        assert len(won) == len(set(won)) and set(won) <= answers.items(), (won, answers)
        allowed = {
            event["dialog"]["callId"]
            for event in witness.seen("dialog_open")
            if answers.get(event["dialog"]["dialogId"]) == "allow"
        }
        may_exist = {
            part["arguments"]["command"].removeprefix("mkdir ")
            for entry in witness.announced()
            if role(entry) == "assistant"
            for part in entry["message"]["content"]
            if part.get("id") in allowed
        }
        made = {path.name for path in Path(witness.snapshot["cwd"]).glob("asked*")}
        assert made <= may_exist, f"made without approval: {made - may_exist}"

    def frontends(self):
        return [self.witness, *(each for member in self.members for each in member.frontends)]

    def acknowledged(self):
        return {text: run for f in self.frontends() for text, run in f.acknowledged().items()}

    def answered(self, wanted):
        for frontend in self.frontends():
            for id, (method, params) in frontend.requests.items():
                if method == wanted and "result" in frontend.replies.get(id, {}):
                    yield params, frontend.replies[id]["result"]


class Member:
    def __init__(self, crowd, random):
        self.world, self.witness, self.random = crowd.world, crowd.witness, random
        self.frontends, self.is_attached = [], False
        self.connect(seq=None)
        self.attach()

    def play(self, steps):
        weights = {self.prompt: 4, self.abort: 1, self.compact: 2, self.go: 2, self.answer: 4}
        weights |= {self.attach: 2, self.detach: 1, self.reconnect: 1, self.watch: 8}
        for action in self.random.choices(list(weights), list(weights.values()), k=steps):
            with expecting():
                action()

    def connect(self, seq):
        self.frontend = self.world.connect()
        self.frontend.session, self.frontend.seq = self.witness.session, seq
        self.frontends.append(self.frontend)

    def prompt(self):
        mark = self.random.getrandbits(48)
        orders = ["say", "stream 15", "heavy", f"bash echo {mark} >> README; sleep 0.01"]
        orders += [f"bash mkdir asked{mark}"] * 2
        delivery = self.random.choice(["steer", "followUp"])
        text = tagged(self.random.choice(orders))
        self.frontend.do("session/prompt", text=text, delivery=delivery)

    def abort(self):
        self.frontend.do("session/abort", **self.random.choice([{}, {"only": "run"}]))

    def compact(self):
        self.make_room()
        self.frontend.do("session/compact")

    def go(self):
        self.make_room()
        entry = self.random.choice(self.witness.announced()[-25:])["id"]
        how = self.random.choice([{}, {}, {"summarize": True}, {"files": True}])
        # After a move without the files, later lines of the README stand on those to take out.
        with expecting(*["clash"] * ("files" in how)):
            self.frontend.do("session/goto", entry=entry, **how)

    def make_room(self):
        """Without this, nearly every move and compaction would be refused as busy."""
        if self.random.random() < 0.5:
            since = len(self.witness.events)
            self.frontend.do("session/abort", only="run")
            self.witness.wait("a pause", lambda: self.is_waiting() or self.paused(since))

    def answer(self):
        option = self.random.choice(["allow", "deny"])
        heard = self.frontend.heard[-10:]
        asks = [message for message in heard if message.get("method") == "dialog/ask"]
        if asks and self.random.random() < 0.5:
            self.frontend.write(id=asks[-1]["id"], result={"optionId": option})
        elif opened := self.witness.seen("dialog_open"):
            dialog = opened[-1]["dialog"]["dialogId"]
            self.frontend.do("dialog/answer", dialogId=dialog, optionId=option)

    def attach(self):
        if not self.is_attached:
            seq, params = self.frontend.seq, {"limit": self.random.choice([1, 5, 200])}
            if seq and self.random.random() < 0.7:
                params["afterSeq"] = seq
            self.frontend.do("session/attach", dialogs=True, **params)
            self.is_attached = True

    def detach(self):
        if self.is_attached:
            self.frontend.do("session/detach")
            self.is_attached = False

    def reconnect(self):
        if self.random.random() < 0.3:
            self.frontend.start("session/compact")
        self.frontend.close()
        self.connect(self.frontend.seq)
        self.is_attached = False

    def watch(self):
        """Lets the session get on by a few events, if it is going to."""
        goal = len(self.witness.events) + self.random.randint(1, 20)
        self.witness.wait("events", lambda: len(self.witness.events) >= goal or self.is_waiting())

    def paused(self, since):
        return self.witness.seen("run_end", since)

    def is_waiting(self):
        return self.witness.seen("status")[-1]["status"] != "working"


@contextlib.contextmanager
def expecting(*more):
    try:
        yield
    except Refused as error:
        if error.kind not in EXPECTED.union(more):
            raise
