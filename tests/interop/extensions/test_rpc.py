"""A frontend that speaks Pi's RPC sees what Pi's extensions do."""

import json

from rig import DONE, Rig


class Rpc(Rig):
    def serve(self, example):
        self.script(DONE)
        self.process = self.start("agentd", "--mode", "rpc", "-e", self.example(example))
        self.send(type="prompt", message="go")
        self.record(type="agent_end")

    def send(self, **command):
        self.process.stdin.write(json.dumps(command) + "\n")

    def record(self, **members):
        for record in map(json.loads, self.process.stdout):
            self.seen.append(record)
            if members.items() <= record.items():
                return record
        self.fail(f"the records ended before {members}")

    def test_a_dialog_decides_whether_a_new_session_starts(self):
        self.serve("confirm-destructive")
        for confirmed in (False, True):
            self.send(type="new_session")
            dialog = self.record(method="confirm", title="Clear session?")
            self.send(type="extension_ui_response", id=dialog["id"], confirmed=confirmed)
            self.assertEqual(
                self.record(command="new_session")["data"], {"cancelled": not confirmed}
            )

    def test_a_status_is_a_record(self):
        self.serve("model-status")
        self.send(type="set_model", provider="mock", modelId="other")
        status = self.record(method="setStatus")
        self.assertEqual((status["statusKey"], status["statusText"]), ("model", "🤖 other"))
