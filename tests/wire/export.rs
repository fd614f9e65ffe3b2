//! Exporting, redacting and sharing.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

fn export(world: &World, arguments: &[&str]) -> (String, String) {
    let mut command =
        world.agentctl(&[&["session", "export", "--standalone", "crafted"], arguments].concat());
    let finished =
        Process::spawn(command.env("USER", "text").env("DEEPSEEK_API_KEY", "held-0123456789"))
            .finish();
    assert_eq!(finished.code, Some(0), "{finished:?}");
    (world.read(arguments[0]), finished.stderr)
}

#[test]
fn a_jsonl_export_is_the_whole_session_but_for_the_daemons_keys() {
    let world = World::new([]);
    let path =
        craft(&world, [said("user", "key held-0123456789"), json!({ "type": "later", "x": 1 })]);
    let (exported, report) = export(&world, &["out.jsonl"]);
    assert_eq!(
        exported,
        fs::read_to_string(&path).unwrap().replace("held-0123456789", "[redacted]")
    );
    assert_has(&report, &["known secrets (1)"]);
    let name = path.to_str().unwrap();
    assert_has(
        &world.ctl(&["session", "export", "--standalone", "crafted", name]).stderr,
        &["overwrite"],
    );
}

#[test]
fn an_export_replaces_an_earlier_one_and_no_other_file_unless_it_is_forced() {
    let world = World::new([]).file("out", "").file("notes.html", "<!doctype html>\nMy notes");
    craft(&world, [said("user", "hello")]);
    for format in ["jsonl", "html", "atif", "jsonl"] {
        assert_has(&export(&world, &["out", "--format", format]).0, &["hello"]);
    }
    let refused = world.ctl(&["session", "export", "--standalone", "crafted", "notes.html"]);
    assert_has(&refused.stderr, &["notes.html exists", "--force"]);
    assert_eq!(world.read("notes.html"), "<!doctype html>\nMy notes");
    assert_has(&export(&world, &["notes.html", "--force"]).0, &["hello"]);
}

#[test]
fn redacting_removes_secrets_paths_and_names_and_leaves_a_valid_session() {
    let world = World::new([]);
    write(world.root.join(".gitconfig"), "[user]\nname = Ada Byron\nemail = ada@example.com\n");
    // Put together here, so that no scanner takes this file for a leak.
    let shaped = |start: &str| format!("{start}{}", "A1".repeat(8));
    let cases = [
        (shaped("ghp_"), "[redacted]"),
        (shaped("AKIA"), "[redacted]"),
        (shaped("Authorization: Bearer "), "Authorization: Bearer [redacted]"),
        (
            ["-----BEGIN RSA PRIVATE", "KEY-----\nabc\n-----END RSA PRIVATE", "KEY-----"].join(" "),
            "[redacted]",
        ),
        ("postgres://app:hunter2@db/x".into(), "postgres://app:[redacted]@db/x"),
        ("DB_PASSWORD=hunter-two".into(), "DB_PASSWORD=[redacted]"),
        ("{\"apiKey\": \"hunter-two\"}".into(), "{\"apiKey\": \"[redacted]\"}"),
        ("password: hunter2".into(), "password: [redacted]"),
        ("password: correcthorse".into(), "password: [redacted]"),
        ("STRIPE_KEY='ab[cd8888'".into(), "STRIPE_KEY='[redacted]'"),
        ("AWS_SECRET_ACCESS_KEY = hunter/two".into(), "AWS_SECRET_ACCESS_KEY = [redacted]"),
        ("Server=x;Password=hunter2;".into(), "Server=x;Password=[redacted];"),
        ("postgres://app:p@ss77@db/x".into(), "postgres://app:[redacted]@db/x"),
        (format!("{}/a and /home/bo/b", world.root.display()), "~/a and ~/b"),
        ("text text, Ada Byron <ada@example.com>".into(), "[user] [user], [user] <[user]>"),
        (
            "let token = next_token(); // context, task-1234".into(),
            "let token = next_token(); // context, task-1234",
        ),
    ];
    let image = json!({ "type": "message", "message": { "role": "user", "content": [{ "type": "image", "data": "AAAA", "mimeType": "image/png" }] } });
    craft(&world, cases.iter().map(|(text, _)| said("user", text)).chain([image]));
    let (_, report) = export(&world, &["out.jsonl", "--redact"]);
    let context: Vec<Value> = serde_json::from_str(
        &world.ctl(&["session", "context", "--standalone", "out.jsonl"]).stdout,
    )
    .unwrap();
    let expected = cases
        .iter()
        .map(|(_, text)| *text)
        .chain(["[image removed]"])
        .map(|text| json!([{ "type": "text", "text": text }]));
    assert_eq!(
        context.iter().map(|message| message["content"].clone()).collect::<Vec<_>>(),
        expected.collect::<Vec<_>>()
    );
    assert_has(
        &report,
        &[
            "home paths (3)",
            "images (1)",
            "private keys (1)",
            "secret values (7)",
            "tokens (3)",
            "user names (4)",
        ],
    );
}

#[test]
fn in_a_page_everyones_text_stays_text() {
    let world = World::new([]);
    let hostile = "<script>x</script> <img src=//a.invalid onerror=x> ![p](https://a.invalid/p.png) [l](javascript:x) \" onclick=\"x **bold**";
    let call = json!({ "type": "toolCall", "id": "c", "name": hostile, "arguments": { "command": hostile } });
    let image = json!({ "type": "image", "data": hostile, "mimeType": "image/png" });
    let result = json!({ "role": "toolResult", "toolName": hostile, "content": [image], "details": { "patch": format!("+{hostile}") } });
    craft(
        &world,
        [
            said("user", hostile),
            said("assistant", &format!("{hostile}\n\nsee {hostile}")),
            json!({ "type": "message", "message": { "role": "assistant", "content": [call] } }),
            json!({ "type": "message", "message": result }),
            json!({ "type": "compaction", "summary": hostile }),
            json!({ "type": "label", "targetId": "e0", "label": hostile }),
            json!({ "type": "session_info", "name": hostile }),
        ],
    );
    let (page, _) = export(&world, &["out.html"]);
    for live in ["<script", "<img src=/", "src=\"http", "href=\"javascript"] {
        assert!(!page.contains(live), "{live}");
    }
    let tags = page.split('<').map(|rest| rest.split('>').next().unwrap());
    assert!(tags.into_iter().all(|tag| !tag.contains("\" onclick")));
    assert_has(
        &page,
        &["&lt;script&gt;", "<strong>bold</strong>", "class=\"added\"", "default-src 'none'"],
    );
}

#[test]
fn sharing_sends_the_redacted_page_through_gh_and_only_after_a_yes() {
    let world = World::new([]).file(
        "bin/gh",
        "#!/bin/sh\necho \"$@\" > called; cp \"$5\" sent; echo https://gist.example/1\n",
    );
    fs::set_permissions(world.project.join("bin/gh"), fs::Permissions::from_mode(0o755)).unwrap();
    craft(&world, [said("user", "DB_PASSWORD=hunter-two")]);
    let path = format!("{}/bin:{}", world.project.display(), std::env::var("PATH").unwrap());
    let share = |more: &[&str]| {
        let mut command =
            world.agentctl(&[&["session", "share", "--standalone", "crafted"], more].concat());
        command.env("PATH", &path);
        command
    };
    let unattended = Process::spawn(&mut share(&[])).finish();
    assert_has(&unattended.stderr, &["would leave the machine", "secret values (1)", "--yes"]);
    let (declined, mut keyboard) = on_terminal(share(&[]));
    declined.wait_for("[y/N]");
    std::io::Write::write_all(&mut keyboard, b"\n").unwrap();
    assert_eq!(
        (unattended.code, declined.finish().code, world.has("called")),
        (Some(2), Some(1), false)
    );

    assert_eq!(Process::spawn(&mut share(&["--yes"])).finish().stdout, "https://gist.example/1\n");
    assert!(
        world.read("called").starts_with("gist create")
            && !world.read("called").contains("--public")
    );
    assert!(
        world.read("sent").contains("DB_PASSWORD=[redacted]")
            && !world.read("sent").contains("hunter")
    );
}
