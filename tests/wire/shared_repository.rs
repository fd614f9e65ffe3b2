//! Two sessions and a person change one repository at random, and nobody's line is lost to another's
//! going back. `SEEDS=100` tries more.
//!
//! Every line is written once and names its writer, so a line that is missing was lost.

use std::collections::BTreeSet;

use crate::support::{files::*, *};

const MOVES: usize = 70;
const PERSON: &str = "person";

struct Game {
    world: World,
    sessions: [Frontend; 2],
    random: u64,
    lines_written: usize,
    /// For each session, the lines that it has itself taken out of a file by renaming that.
    moved: [BTreeSet<String>; 2],
    /// For each session, its prompts' and its results' entries.
    entries: [Vec<String>; 2],
    /// The kinds of restore that have changed files, and whether one has clashed or been forced.
    happened: BTreeSet<&'static str>,
}

#[test]
fn no_line_that_another_wrote_is_ever_lost() {
    let seeds = std::env::var("SEEDS").map_or(4, |count| count.parse().unwrap());
    let mut happened = BTreeSet::new();
    for seed in 1..=seeds {
        eprintln!("seed {seed}");
        let start =
            |name: &str| (0..8).map(|at| format!("{PERSON} {name}{at}\n")).collect::<String>();
        let world = ["a", "b", "c"]
            .iter()
            .fold(World::new([]), |world, name| world.file(name, start(name)));
        let world = committed(world);
        sh(&world, "git branch other");
        let _daemon = world.serve();
        let mut game = Game {
            sessions: [world.session(), world.session()],
            world,
            random: seed,
            lines_written: 0,
            moved: Default::default(),
            entries: Default::default(),
            happened: BTreeSet::new(),
        };
        for _ in 0..MOVES {
            let who = game.below(2);
            match game.below(10) {
                0..3 => game.work(who),
                3 => game.work_at_once(who),
                4..6 => game.work_by_hand(),
                _ => game.go_back(who),
            }
        }
        happened.extend(game.happened);
    }
    let all = ["clash", "force", "session/goto", "session/redo", "session/revert", "session/undo"];
    assert_eq!(happened, all.into());
}

impl Game {
    fn below(&mut self, count: usize) -> usize {
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) as usize % count
    }

    fn lines(&self) -> BTreeSet<String> {
        disk(&self.world.project).values().flat_map(|text| text.lines().map(String::from)).collect()
    }

    fn new_line(&mut self, writer: &str) -> String {
        self.lines_written += 1;
        format!("{writer} {}.", self.lines_written)
    }

    /// A shell line that adds a line, makes a file or renames one, and the file that it renames.
    fn change(&mut self, writer: &str) -> (String, Option<String>) {
        let files: Vec<_> = disk(&self.world.project).into_iter().collect();
        let line = self.new_line(writer);
        let fresh = format!("d{}/f{}", self.below(2), self.lines_written);
        let Some((name, content)) = files.get(self.below(files.len() + 1)) else {
            return (format!("mkdir -p {}; echo '{line}' > {fresh}", &fresh[..2]), None);
        };
        let at = 1 + self.below(content.lines().count().max(1));
        match self.below(6) {
            0 => (format!("mkdir -p {}; mv {name} {fresh}", &fresh[..2]), Some(content.clone())),
            1 => (format!("echo '{line}' >> {name}"), None),
            _ => (format!("sed -i '{at}a {line}' {name}"), None),
        }
    }

    fn work(&mut self, who: usize) {
        let writer = format!("agent{who}");
        let (command, renamed) = self.change(&writer);
        self.moved[who].extend(renamed.iter().flat_map(|text| text.lines().map(String::from)));
        let mut replies = vec![match self.below(2) {
            0 => Reply::bash(&command),
            _ => Reply::bash(&script(&command)),
        }];
        let files: Vec<_> = disk(&self.world.project).into_iter().collect();
        if let Some((name, content)) = files.get(self.below(2 * files.len() + 1))
            && let Some(first) = content.lines().next()
        {
            let line = self.new_line(&writer);
            replies.push(edit(name, &format!("{first}\n"), &format!("{first}\n{line}\n")));
        }
        self.world.model.push(replies.into_iter().chain(texts(&["done"])));
        let events = self.sessions[who].run("go");
        let entries = of_type(&events, "entry").into_iter().map(|event| &event["entry"]);
        let is_stop = |entry: &&Value| {
            ["user", "toolResult"].iter().any(|role| entry["message"]["role"] == *role)
        };
        self.entries[who].extend(entries.filter(is_stop).map(|entry| text(&entry["id"])));
    }

    /// The other session works, or goes back, while a script of this one's runs.
    fn work_at_once(&mut self, who: usize) {
        let line = self.new_line(&format!("agent{who}"));
        let name = format!("s{}", self.lines_written);
        let lines = format!("{}; echo '{line}' > {name}", pause(&name));
        self.world.model.push([Reply::bash(&script(&lines))]);
        self.sessions[who].prompt("go");
        self.sessions[who].next("tool_output");
        match self.below(3) {
            0 => self.go_back(1 - who),
            _ => self.work(1 - who),
        }
        self.world.model.push(texts(&["done"]));
        release(&self.world, &name);
        self.sessions[who].next("run_end");
    }

    fn work_by_hand(&mut self) {
        let commit = "git add -A; git commit -qm more --allow-empty";
        let lines = match self.below(8) {
            0 => commit.into(),
            1 => format!("{commit}; git switch -q {}", ["main", "other"][self.below(2)]),
            _ => self.change(PERSON).0,
        };
        sh(&self.world, &lines);
    }

    fn go_back(&mut self, who: usize) {
        let at = self.below(self.entries[who].len() + 1);
        let entry = self.entries[who].get(at).cloned();
        let (method, mut params) = match (self.below(6), entry) {
            (0, Some(entry)) => ("session/goto", json!({ "entry": entry, "files": true })),
            (1, Some(entry)) => ("session/revert", json!({ "entry": entry })),
            (2 | 3, _) => ("session/redo", json!({})),
            _ => ("session/undo", json!({})),
        };
        let (files_before, lines_before) = (disk(&self.world.project), self.lines());
        let request = self.sessions[who].send(method, params.clone());
        let response = self.sessions[who].response(request);
        let files_after = disk(&self.world.project);
        eprintln!("agent{who} {method} {params}: {response}");

        if let Some(error) = response.get("error") {
            assert_eq!(files_after, files_before);
            if error["data"]["kind"] != "clash" {
                return assert_eq!(error["data"]["kind"], "not_found");
            }
            self.happened.insert("clash");
            if self.below(2) == 0 && method != "session/revert" {
                params["force"] = true.into();
                let saved_as = self.sessions[who].call(method, params)["files"]["savedAs"].take();
                self.sessions[who].call("session/recover", json!({ "entry": saved_as }));
                assert_eq!(disk(&self.world.project), files_before);
                self.happened.insert("force");
            }
            return;
        }
        let own = format!("agent{who} ");
        let lines_after = self.lines();
        let lost = lines_before.difference(&lines_after);
        let lost: Vec<_> = lost
            .filter(|line| !line.starts_with(&own) && !self.moved[who].contains(*line))
            .collect();
        assert!(lost.is_empty(), "lost {lost:?}");

        let result = &response["result"];
        let restored = if method == "session/revert" { result } else { &result["files"] };
        let named = ["written", "deleted"].into_iter().filter_map(|list| restored[list].as_array());
        let named: BTreeSet<_> = named.flatten().map(text).collect();
        let all = files_before.keys().chain(files_after.keys());
        let differing = all.filter(|name| files_before.get(*name) != files_after.get(*name));
        assert_eq!(named, differing.cloned().collect());
        if !named.is_empty() {
            self.happened.insert(method);
        }
    }
}
