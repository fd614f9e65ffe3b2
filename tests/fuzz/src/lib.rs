//! What must hold for any input to each parser. cargo-fuzz drives these at length, and
//! `cargo test` briefly, with seeded changes to the same starting inputs.

// It is private to a crate that would triple the time of an instrumented build.
#[path = "../../../daemon/tools/src/edit/matching.rs"]
mod matching;
#[cfg(test)]
mod seeded;

use std::{
    path::Path,
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use agentd_llm::{Catalog, Choice, Model};
use agentd_protocol::{
    Event, PromptParams, TreeFilter,
    encoding::{Form, Splice},
    peer::{Peer, Router, lines},
};
use agentd_session::Log;
use agentd_shell::{Place, STACK_BYTES, examine};
use bytes::Bytes;
use serde_json::json;
use tokio::runtime::{Builder, Runtime};

use self::matching::{Replacement, counts, splices};

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 5] = [
    ("frames", frames),
    ("stream", stream),
    ("session", session),
    ("command", command),
    ("edit", edit),
];

const DIFF_PATIENCE: Duration = Duration::from_millis(200);
const APIS: [&str; 4] =
    ["openai-completions", "openai-responses", "anthropic-messages", "google-generative-ai"];

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

/// Every answer is one line of JSON-RPC, and the request after the input is still served.
fn frames(input: &[u8]) {
    let last =
        br#"{"jsonrpc":"2.0","id":"last","method":"echo","params":{"sessionId":"s","text":"t"}}"#;
    let (input, mut output) = ([input, b"\n", last].concat(), Vec::new());
    let echo = |_, params: PromptParams| async { Ok(params.text) };
    let router = Router::new(Arc::new(())).named("echo", echo);
    RUNTIME.block_on(Peer::new(1 << 30).run(
        router,
        lines::read(&input[..], 1024),
        lines::write(&mut output),
    ));
    let output = String::from_utf8(output).unwrap();
    for line in output.lines() {
        serde_json::from_str::<serde::de::IgnoredAny>(line).unwrap();
    }
    assert!(
        output.ends_with("{\"jsonrpc\":\"2.0\",\"id\":\"last\",\"result\":\"t\"}\n"),
        "{output}"
    );
}

/// In each API, a reply that ends well does not depend on how its bytes were cut, and it can be stored
/// on one line.
fn stream(input: &[u8]) {
    static MODELS: LazyLock<[Model; 4]> = LazyLock::new(|| {
        let catalog = Catalog::default();
        let base_url = Some("http://127.0.0.1/v1");
        APIS.map(|api| {
            catalog.choose(Choice { base_url, api: Some(api), ..Choice::named("m") }).unwrap()
        })
    });
    for model in &*MODELS {
        let [whole, cut] = [input.len().max(1), 7].map(|size| {
            let (pieces, shown) = (
                input.chunks(size).map(Bytes::copy_from_slice).collect(),
                Mutex::new(String::new()),
            );
            let deltas = |event: Event| shown.lock().unwrap().extend(event.piece());
            let (reply, ending) = RUNTIME.block_on(agentd_llm::assemble(model, pieces, &deltas));
            let stored = serde_json::to_string(&reply).unwrap();
            assert!(!stored.contains('\n'));
            ending.ok().map(|reason| {
                (
                    reason,
                    reply.content.text().into_owned(),
                    reply.content.tool_calls().count(),
                    shown.into_inner().unwrap(),
                )
            })
        });
        if whole.is_some() && cut.is_some() {
            assert_eq!(whole, cut);
        }
    }
}

/// Whatever follows a header, the session opens and can be shown and continued.
fn session(input: &[u8]) {
    let header = json!({ "type": "session", "version": 3, "id": "s", "timestamp": "2026-01-01T00:00:00.000Z", "cwd": "/" });
    let mut log = Log::parse(format!("{header}\n{}\n", String::from_utf8_lossy(input))).unwrap();
    log.stats().unwrap();
    log.stored_context().unwrap();
    log.history(None, 100).unwrap();
    log.tree(TreeFilter::All, "", 0, 100).unwrap();
    let before = log.context().unwrap().iter().count();
    let said = json!({ "type": "message", "message": { "role": "user", "content": "more", "timestamp": 0 } });
    log.append(vec![serde_json::from_value(said).unwrap()]).unwrap();
    assert_eq!(log.context().unwrap().iter().count(), before + 1);
}

/// No line hides a dangerous command that comes first.
fn command(input: &[u8]) {
    let line = String::from_utf8_lossy(input);
    let judge = || {
        let project = Path::new("/nowhere/project");
        let place = Place {
            cwd: project,
            project,
            home: Some(Path::new("/nowhere/home")),
            temp: Path::new("/nowhere/temp"),
            recorded_checkouts: &|_, _| None,
        };
        examine(&line, &place).iter().for_each(|step| drop(step.text()));
        let steps = examine(&format!("rm -rf d\n{line}"), &place);
        assert!(steps.iter().any(|step| !step.risks.is_empty() || step.doubt.is_some()));
    };
    std::thread::scope(|scope| {
        drop(
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, judge).unwrap(),
        )
    });
}

/// The input is a file, an old text and a new text, with NULs between them. An edit of text that is
/// there exactly once is a plain replacement. In any encoding, a place in the text is found in the
/// bytes.
fn edit(input: &[u8]) {
    let [file, old, new] = input.splitn(3, |&byte| byte == 0).collect::<Vec<_>>()[..] else {
        return;
    };
    let [old, new] = [old, new].map(|text| String::from_utf8_lossy(text).into_owned());
    let form = Form::of(file);
    let text = form.decode(file);
    let edits = [Replacement { old_text: old.clone(), new_text: new.clone(), replace_all: false }];
    let Ok(splices) = splices(&text, &edits) else { return };
    assert_eq!(counts(&text, &edits), [1]);
    for Splice { range, .. } in &splices {
        let without_rest = Splice { range: range.end..text.len(), text: String::new() };
        let start = form.splice(file, &[without_rest]).unwrap();
        assert!(file.starts_with(&start));
        assert_eq!(form.decode(&start), text[..range.end]);
    }
    let Ok(edited) = form.splice(file, &splices) else { return };
    let is_plain = [&text, &old, &new].iter().all(|text| !text.contains(['\r', '\u{feff}']));
    // A stray byte may form a character with what is put after it.
    let has_stray_bytes =
        text.contains(char::REPLACEMENT_CHARACTER) && str::from_utf8(file).is_err();
    if is_plain && !has_stray_bytes && text.contains(&old) {
        assert_eq!(form.decode(&edited), text.replacen(&old, &new, 1));
    }
}
