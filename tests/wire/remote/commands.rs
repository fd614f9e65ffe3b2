//! What commands do with another machine while the link holds.

use super::*;

#[test]
fn a_run_has_the_far_folder_and_environment_and_nothing_of_ours_is_sent() {
    let (near, far) = pair([Reply::bash("pwd; echo $WHERE"), Reply::text("seen")]);
    let folder = "it's $(touch a); \"b\"";
    fs::create_dir(far.root.join(folder)).unwrap();
    write(far.root.join("sent"), "");
    write(far.root.join("banner"), "Welcome!\n{\"jsonrpc\":\"2.0\"}\nno line feed");
    let mut run = near.agentctl(&["run", "go", "--remote", &format!("box:~/{folder}")]);
    let ran = Process::spawn(run.env("OPENAI_API_KEY", "sk-of-this-machine")).finish();
    assert_eq!((ran.code, &*ran.stdout), (Some(0), "seen\n"), "{ran:?}");
    assert_eq!(far.model.transcript(1)[2], format!("tool: {}/{folder}\nfar", far.root.display()));
    let sent = fs::read_to_string(far.root.join("sent")).unwrap();
    assert_has(&sent, &["session/prompt"]);
    for ours in ["sk-of-this-machine", near.root.to_str().unwrap()] {
        assert!(!sent.contains(ours), "{ours} is in {sent}");
    }
    assert_no_daemon_was_started(&near);
}

#[test]
fn commands_act_on_the_far_side_and_their_hints_lead_there() {
    let (near, far) = pair(texts(&["one"]));
    let near = near.file("notes.txt", "written here");
    let far = far.file("kit/SKILL.md", "---\nname: kit\ndescription: A kit\n---\n");
    let said = |arguments: &[&str]| near.succeeds(&on_box(arguments)).stdout;
    assert_has(&said(&["status"]), &["not running"]);
    assert_has(&said(&["daemon", "stop"]), &["not running"]);
    assert_no_daemon_was_started(&far);

    assert_has(&said(&["mcp", "list"]), &["`agentctl --remote box:project mcp add`"]);
    said(&["mcp", "add", "docs", "--", "true"]);
    assert_has(&far.read(".agentd/mcp.json"), &["docs"]);
    said(&["trust"]);
    said(&["skills", "add", "kit"]);
    assert_has(&said(&["skills", "list"]), &["kit"]);
    assert_has(&said(&["memory", "list"]), &["Nothing"]);
    assert_has(&said(&["list"]), &["No package"]);
    let missing = near.fails(1, &on_box(&["run", "-e", "hook.py", "go"]));
    assert_has(&missing, &[far.project.join("hook.py").to_str().unwrap()]);

    let ran = near.succeeds(&on_box(&["run", "@notes.txt", "read it"]));
    assert_has(&ran.stderr, &["sending this machine's notes.txt to box"]);
    assert_has(&far.model.request(0).body, &["written here"]);
    said(&["session", "export", ".", "copy.jsonl"]);
    assert_has(&near.read("copy.jsonl"), &["read it"]);
    assert_has(
        &said(&["session", "delete", "."]),
        &["agentctl --remote box:project session restore"],
    );

    assert_has(&said(&["daemon", "stop"]), &["has stopped"]);
    assert_has(&said(&["daemon", "logs"]), &[far.socket().to_str().unwrap()]);
    assert_has(&far.succeeds(&["status"]).stdout, &["not running"]);
    assert_no_daemon_was_started(&near);
}

#[test]
fn a_planned_job_is_saved_where_job_run_finds_it() {
    let draft = json!({ "tasks": [{ "id": "t1", "description": "the first task" }] });
    let (near, far) = pair([Reply::text(&draft.to_string())]);
    let planned = near.succeeds(&on_box(&["job", "plan", "a goal"]));
    assert_has(&planned.stdout, &["the first task"]);
    let (_, file) = planned.stderr.split_once("agentctl --remote box:project job run ").unwrap();
    assert!(file.starts_with(far.home.to_str().unwrap()), "{file}");
    assert_has(&fs::read_to_string(file.trim()).unwrap(), &["the first task"]);
}

#[test]
fn what_cannot_work_is_refused_with_its_cause() {
    let (near, far) = pair([]);
    for destination in ["-oProxyCommand=touch x", "me@-box", "a b", "$(id)", ":folder", "ssh://-x"]
    {
        let flag = format!("--remote={destination}");
        assert_has(&near.fails(2, &["status", &flag]), &["names no machine"]);
    }
    for (arguments, cause) in [
        (&["demo"][..], "ssh -t"),
        (&["status", "--standalone"], "runs on this machine"),
        (&["--remote", "other", "status"], "only `inbox`"),
        (&["inbox", "--remote", "other"], "the same side"),
        (&["run", "@far.txt"], "without the @"),
        (&["job", "plan", "a goal", "-o", "job.json"], "leave --out out"),
    ] {
        assert_has(&near.fails(2, &on_box(arguments)), &[cause]);
    }
    assert!(!near.root.join("ssh.log").exists());

    let failure = |destination| near.fails(1, &["status", "--remote", destination]);
    assert_has(&failure("nosuch"), &["cannot reach nosuch", "Could not resolve"]);
    assert_has(&failure("box:nosuch"), &["on box: nosuch is not a folder"]);
    assert_has(&failure("box:2222"), &["ssh://HOST:2222"]);
    let agentd = far.root.join(".local/bin/agentd");
    fs::remove_file(&agentd).unwrap();
    assert_has(&failure("box"), &["box has no agentd", "~/.local/bin"]);
    let far = far.program("old", r#"echo "error: unexpected argument '$2' found" >&2; exit 2"#);
    symlink(far.root.join("bin/old"), &agentd).unwrap();
    assert_has(&failure("box"), &["too old"]);
    let agentd_of_tests = env!("CARGO_BIN_EXE_agentd");
    let renumber = r#"printf '%s\n' "$line" | sed 's/"protocolVersion":1/"protocolVersion":99/'"#;
    let far = far.program(
        "old",
        &format!(r#"while IFS= read -r line; do {renumber}; done | {agentd_of_tests} "$@""#),
    );
    let refusal = near.fails(1, &["inbox", "--remote", "box"]);
    assert_has(&refusal, &["the frontend speaks 99", "`agentctl --remote box daemon restart`"]);
    write(far.root.join("refusal"), "me@box: Permission denied (publickey).\x1b[2J");
    assert_has(&failure("box"), &["refused the login", "(publickey).\\u{1b}[2J", "ssh-add"]);
    let mut without_ssh = near.agentctl(&on_box(&["status"]));
    assert_has(&Process::spawn(without_ssh.env("PATH", &near.home)).finish().stderr, &["no `ssh`"]);
    assert_no_daemon_was_started(&near);
}

#[test]
fn the_inbox_merges_machines_and_a_dead_one_hides_no_other() {
    let (near, far) = pair(texts(&["far work"]));
    near.model.push(texts(&["near work"]));
    for (world, name) in [(&near, "ours"), (&far, "theirs")] {
        world.succeeds(&["run", "--detach", "--name", name, "go"]);
        eventually("it has finished", || world.inbox().len() == 1);
    }
    let all = ["inbox", "--remote", "dead", "--remote", "box", "--local"];
    let listed = near.ctl(&[&all[..], &["--json"]].concat());
    assert_eq!(listed.code, Some(1));
    assert_has(&listed.stderr, &["the inbox of dead is left out"]);
    let items: Vec<Value> = serde_json::from_str(&listed.stdout).unwrap();
    let placed = Vec::from_iter(items.iter().map(|it| json!([it["machine"], it["name"]])));
    assert_eq!(placed, [json!(["box", "theirs"]), json!(["local", "ours"])]);

    let watching = Process::spawn(near.agentctl(&all).arg("--watch"));
    watching.wait_for(&format!("next: agentctl attach {}", text(&items[1]["sessionId"])));
    let id = text(&items[0]["sessionId"]);
    let next = format!("next: agentctl --remote box attach {id}");
    assert_has(&watching.printed(), &[&format!("box:{}", far.project.display()), &next]);
    unplug(&far);
    watching.wait_for("the link to box has dropped");
    far.succeeds(&["inbox", "clear"]);
    mend(&far);
    watching.wait_for(&format!("cleared  {id}"));
}

#[test]
fn an_editor_works_in_the_far_folder_and_keeps_its_servers_and_buffers() {
    let (near, far) =
        pair([Reply::calls(&[("read", json!({ "path": "a.txt" }))]), Reply::text("seen")]);
    let far = far.file("a.txt", "the far text");
    write(far.root.join("sent"), "");
    let (mut editor, _process) = near.stdio(&mut near.agentd(&["acp", "--remote", "box:project"]));
    let abilities = json!({ "fs": { "readTextFile": true, "writeTextFile": true } });
    editor.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": abilities }));
    let key = json!([{ "name": "TOKEN", "value": "key-of-the-editor" }]);
    let servers = json!([{ "name": "tracker", "command": "true", "args": [], "env": key }]);
    let session = editor.call("session/new", json!({ "cwd": near.project, "mcpServers": servers }));
    editor.id = text(&session["sessionId"]);
    editor.take(|message| message.to_string().contains("is left out"));
    let uri = format!("file://{}/a.txt", near.project.display());
    let link = json!([{ "type": "resource_link", "name": "a.txt", "uri": uri }]);
    assert_eq!(editor.call("session/prompt", json!({ "prompt": link }))["stopReason"], "end_turn");
    let transcript = far.model.transcript(1);
    assert_eq!(transcript[0], format!("user: @{}/a.txt", far.project.display()));
    assert_has(&transcript[2], &["the far text"]);
    let listed = editor.call("session/list", json!({ "cwd": near.project }));
    assert_eq!(listed["sessions"][0]["cwd"], json!(near.project));
    let sent = fs::read_to_string(far.root.join("sent")).unwrap();
    for ours in ["key-of-the-editor", "readWrite", near.root.to_str().unwrap()] {
        assert!(!sent.contains(ours), "{ours} is in {sent}");
    }
    assert_no_daemon_was_started(&near);
}
