"""What a frontend makes of the messages that it heard, by docs/reference/protocol.md."""

from model import text_of
from stored import role


class View:
    """`frontends` are the successive connections of one. The `witness` has heard every event."""

    def __init__(self, frontends, witness):
        self.frontend = frontends[-1]
        self.known, self.leaf, self.seq, self.reply = {}, None, None, ""
        self.witnessed = {
            message["params"]["seq"]: message["params"]["event"]
            for message in witness.heard
            if message.get("method") == "session/event"
        }
        for frontend in frontends:
            for message in list(frontend.heard):
                if message.get("method") == "session/event":
                    self.take_event(**message["params"])
                elif message.get("result", {}).get("resumed") is False:
                    self.take_snapshot(message["result"])

    def transcript(self):
        """Only what it never heard of is fetched."""
        branch, id = [], self.leaf
        while id:
            if id not in self.known:
                before = {"before": branch[-1]["id"]} if branch else {}
                page = self.frontend.do("session/entries", **before)["entries"]
                self.known |= {entry["id"]: entry for entry in page}
            branch.append(self.known[id])
            id = branch[-1]["parentId"]
        return branch[::-1]

    def take_snapshot(self, snapshot):
        entries = snapshot["entries"]
        self.known = {entry["id"]: entry for entry in entries}
        self.leaf, self.seq = entries[-1]["id"] if entries else None, snapshot["seq"]
        self.reply = snapshot.get("run", {}).get("reply", {}).get("text", "")

    def take_event(self, seq, event, firstSeq=None, **_):
        assert (firstSeq or seq) == self.seq + 1, f"event {seq} follows {self.seq}: {event}"
        self.seq = seq
        # Deltas may be merged, and are checked by what they add up to.
        if not event["type"].endswith(("_delta", "_output")):
            assert event == self.witnessed.get(seq), f"only this frontend heard {event}"
        match event["type"]:
            case "turn_start" | "retry":
                self.reply = ""
            case "text_delta":
                self.reply += event["text"]
            case "branch_changed":
                self.leaf = event.get("leafId")
            case "entry":
                self.take_entry(event["entry"])

    def take_entry(self, entry):
        assert entry["parentId"] == self.leaf, f"{entry} does not follow {self.leaf}"
        self.known[entry["id"]], self.leaf = entry, entry["id"]
        if role(entry) == "assistant":
            assert text_of(entry["message"]) == self.reply, f"{self.reply!r} became {entry}"
            self.reply = ""


def check_events(events):
    """All that starts ends exactly once, no later than its run. No run fails."""
    run, runs, open = None, set(), set()
    for event in events:
        match event["type"].rsplit("_", 1):
            case "run", "start":
                assert not run and event["runId"] not in runs, f"{event} during {run}, or again"
                run = event["runId"]
                runs.add(run)
            case "run", "end":
                assert event["runId"] == run, f"{event} during {run}"
                assert event["outcome"] in ("done", "aborted"), event
                assert not open, f"{open} outlasted the run"
                run = None
            case "turn" | "tool" | "compaction" | "dialog", "start" | "open":
                assert subject(event) not in open, f"started twice: {event}"
                open.add(subject(event))
            case "turn" | "tool" | "compaction" | "dialog", "end" | "close":
                assert subject(event) in open, f"never started: {event}"
                open.remove(subject(event))
    assert not run and not open, f"never ended: {run} {open}"


def subject(event):
    about = event.get("dialog", event)
    return event["type"].split("_")[0], about.get("dialogId") or about.get("callId")
