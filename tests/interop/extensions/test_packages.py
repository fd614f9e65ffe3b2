"""A packed npm tarball brings one of Pi's extensions."""

import json

from rig import DONE, Rig


class Tarball(Rig):
    def setUp(self):
        super().setUp()
        self.env |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
        self.marks = self.root / "marks"
        manifest = {
            "name": "shouter",
            "version": "1.2.3",
            "scripts": {"postinstall": f"echo ran >> {self.marks}"},
            "pi": {"extensions": ["./shout.ts"]},
        }
        self.write("kit/package.json", json.dumps(manifest))
        body = 'pi.on("input", ({ text }) => ({ action: "transform", text: text.toUpperCase() }));'
        self.extension("shout", body).rename(self.project / "kit/shout.ts")
        self.tarball = self.project / self.output("npm", "pack", "./kit").split()[-1]

    def downloads(self):
        return list((self.home / "packages").rglob("shout.ts"))

    def test_it_works_from_its_install_to_its_removal_and_runs_no_script(self):
        self.script(DONE, DONE)
        printed = self.output("agentctl", "install", self.tarball)
        self.assertIn("postinstall", printed)
        self.assertFalse(self.marks.exists())
        revisions = json.loads((self.home / "packages.lock.json").read_text())["revisions"]
        self.assertEqual((list(revisions.values()), len(self.downloads())), (["1.2.3"], 1))
        self.output("agentctl", "run", "go")
        self.assertEqual(self.sent("user"), ["GO"])

        self.output("agentctl", "remove", self.tarball)
        self.output("agentctl", "run", "go")
        self.assertEqual((self.sent("user"), self.downloads()), (["go"], []))

    def test_its_script_runs_once_when_asked(self):
        self.output("agentctl", "install", "--scripts", self.tarball)
        self.assertEqual(self.marks.read_text(), "ran\n")
