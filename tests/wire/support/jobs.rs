//! Job files, and models that work on them.

use super::*;

/// The tasks `t1` to `tN`, each of which is to make the file of its name.
pub fn job_of(count: usize) -> Value {
    let task = |n| json!({ "id": format!("t{n}"), "description": format!("make t{n}"), "verify": format!("test -f t{n}") });
    json!({ "goal": "make files", "tasks": (1..=count).map(task).collect::<Vec<_>>() })
}

pub fn task_in(request: &Value) -> String {
    let brief = text(&request["messages"][1]["content"]);
    brief.strip_prefix("Your task is ").and_then(|rest| rest.split_once(',')).unwrap().0.into()
}

pub fn is_first_turn(request: &Value) -> bool {
    request["messages"].as_array().unwrap().len() == 2
}

pub fn mark(id: &str, status: &str) -> (&'static str, Value) {
    ("mark_task", json!({ "id": id, "status": status }))
}

/// A session's two replies.
pub fn session(calls: &[(&str, Value)]) -> [Reply; 2] {
    [Reply::calls(calls), Reply::text("over")]
}

/// A model that does each task, and marks it in the same reply.
pub fn diligent(sessions: usize) -> impl Iterator<Item = Reply> {
    let reply = |request: &Value| {
        let id = task_in(request);
        let work = ("bash", json!({ "command": format!("sleep 0.02; touch '{id}'") }));
        if is_first_turn(request) {
            Reply::calls(&[work, mark(&id, "done")]).usage(1000, 0)
        } else {
            Reply::text("over")
        }
    };
    (0..2 * sessions).map(move |_| Reply::depending(reply))
}

pub fn standings(job: &Value) -> Vec<String> {
    let line = |task: &Value| {
        format!(
            "{} {}{}",
            text(&task["id"]),
            text(&task["status"]),
            if task["checked"] == true { " checked" } else { "" }
        )
    };
    job["tasks"].as_array().unwrap().iter().map(line).collect()
}

impl World {
    pub fn job(self, job: Value) -> Self {
        self.file("job.json", job.to_string())
    }

    /// With a private daemon.
    pub fn run_job(&self, flags: &[&str]) -> Finished {
        self.ctl_with(&[], &[&["job", "run", "job.json"], flags].concat())
    }

    pub fn job_status(&self) -> Value {
        self.report(&["job", "status"])
    }

    /// The task of each session so far.
    pub fn tasks_begun(&self) -> Vec<String> {
        (0..self.model.count())
            .map(|at| self.model.body(at))
            .filter(is_first_turn)
            .map(|body| task_in(&body))
            .collect()
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let output = self.command("git", arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn in_git(self) -> Self {
        write(self.root.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
        self.git(&["init", "-q"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "start"]);
        self
    }
}
