//! The `bash` tool.

use std::fs;

use crate::support::*;

fn bash(command: &str) -> Ran {
    run_calls(&[("bash", json!({ "command": command }))], |world| world)
}

fn saved(ran: &Ran) -> String {
    text(&messages(&ran.events, "toolResult")[0]["details"]["fullOutputPath"])
}

#[test]
fn a_background_child_neither_holds_the_result_nor_outlives_the_daemon() {
    for child in ["sleep 300", "(sleep 0.05; exec yes >&2)", "(trap '' TERM; exec sleep 300)"] {
        let ran = bash(&format!("{child} & echo $! > pid; echo up"));
        let (output, is_error) = &ran.results()[0];
        let whole = if output.contains("truncated") {
            fs::read_to_string(saved(&ran)).unwrap()
        } else {
            output.clone()
        };
        assert!(whole.starts_with("up\n") && !is_error, "{output:.100}");
        let pid = ran.world.read("pid");
        assert!(is_running(&pid));
        drop(ran.daemon);
        eventually("the child ends", || !is_running(&pid));
    }
}

#[test]
fn a_timeout_or_an_abort_ends_the_whole_group_and_keeps_the_output() {
    let command = "trap '' TERM; sleep 300 & echo $! > pid; echo a; wait; touch after";
    for (timeout, why) in [(json!(1), "Timed out after 1s"), (json!(null), "aborted")] {
        let call = ("bash", json!({ "command": command, "timeout": timeout }));
        let world = World::new([Reply::calls(&[call]), Reply::text("done")]);
        let _daemon = world.serve();
        let mut frontend = world.session();
        frontend.prompt("go");
        assert_eq!(frontend.next("tool_output")["text"], "a\n");
        if timeout.is_null() {
            frontend.call("session/abort", json!({}));
        }
        let (output, is_error) = &results(&frontend.until("run_end"))[0];
        assert!(*is_error && output.starts_with("a\n") && output.contains(why), "{output}");
        eventually("the group ends", || !is_running(&world.read("pid")));
        assert!(!world.has("after"));
    }
}

#[test]
fn odd_timeouts_are_refused_before_anything_runs() {
    let odd = [json!(0), json!(-1), json!(1e18), json!("soon"), json!("NaN")];
    let ran = run_calls(
        &odd.map(|timeout| ("bash", json!({ "command": "touch x", "timeout": timeout }))),
        |w| w,
    );
    assert_eq!(ran.results().len(), 5);
    for (output, is_error) in ran.results() {
        assert!(is_error && output.contains("timeout: must be"), "{output}");
    }
    assert!(!ran.world.has("x"));
}

#[test]
fn death_by_signal_and_a_failed_exit_are_errors() {
    assert_eq!(
        bash("echo part; kill -9 $$").results(),
        [("part\n[Killed by signal 9]".into(), true)]
    );
    assert_eq!(
        bash("printf a; printf b >&2; exit 3").results(),
        [("ab\n[Exit status 3]".into(), true)]
    );
}

#[test]
fn a_missing_shell_gives_the_systems_reason() {
    let call = ("bash", json!({ "command": "true" }));
    let ran = run_calls(&[call], |world| world.settings(json!({ "shellPath": "/no/shell" })));
    assert_has(&ran.results()[0].0, &["/no/shell", "No such file"]);
}

#[test]
fn long_output_shows_its_end_and_names_a_file_with_all_of_it() {
    let numbers = |from: u32, to: u32| (from..=to).map(|n| format!("{n}\n")).collect::<String>();
    let ran = bash("seq 1 3000");
    let notice = format!(
        "[Output truncated to the last 2000 of 3000 lines. All of it is in {}]",
        saved(&ran)
    );
    assert_eq!(ran.results(), [(format!("{notice}\n{}", numbers(1001, 3000)), false)]);
    assert_eq!(fs::read_to_string(saved(&ran)).unwrap(), numbers(1, 3000));

    assert_eq!(bash("seq 1 2000").results(), [(numbers(1, 2000), false)]);
    let ran = bash("seq 1 200000");
    assert_eq!(fs::read_to_string(saved(&ran)).unwrap(), numbers(1, 200_000));
}

#[test]
#[cfg(target_os = "linux")]
fn a_gigabyte_of_output_takes_flat_memory_and_a_capped_file() {
    let flood = Reply::bash("head -c 1000000000 /dev/zero; echo; echo end");
    let world = World::new([flood, Reply::text("done")]);
    let daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    frontend.next("tool_output");
    // During a long run the kernel may take back pages of code, which still count in the peak.
    let code = daemon.memory("RssFile");
    let ran = Ran { events: frontend.until("run_end"), frontend, daemon, world };
    assert!(ran.results()[0].0.ends_with("\nend\n") && ran.results()[0].0.len() < 52_000);
    assert_eq!(fs::metadata(saved(&ran)).unwrap().len(), 64 << 20);
    let peak = ran.daemon.memory("VmHWM") - code.max(ran.daemon.memory("RssFile"));
    assert!(peak < 32, "{peak} MiB");
}

#[test]
fn characters_and_colour_codes_split_across_reads_come_out_clean() {
    let ran = bash(
        r"printf 'a\xc3'; sleep 0.3; printf '\xa9\e[3'; sleep 0.3; printf '1mred\e[0m\e]0;title\a \0\xff\xfe\r\n\e]x\nz\xc3'",
    );
    assert_eq!(ran.results(), [("aéred \u{fffd}\u{fffd}\u{fffd}\n\nz\u{fffd}".into(), false)]);
    let previews: String =
        of_type(&ran.events, "tool_output").iter().map(|event| text(&event["text"])).collect();
    assert!(previews.starts_with('a') && ran.results()[0].0.starts_with(&previews), "{previews:?}");
}

#[test]
fn the_cut_falls_between_characters() {
    let ran = bash("for i in $(seq 13000); do printf '😀'; done; printf x");
    assert_eq!(ran.results()[0].0.split_once('\n').unwrap().1, "😀".repeat(12_799) + "x");
    let lines = fs::read_to_string(&ran.frontend.path).unwrap().lines().count();
    assert_eq!(stored(&ran.frontend.path).len(), lines);
}

#[test]
fn commands_get_no_input_terminal_pager_or_editor() {
    let conflict = "git init -q -b main . && git config user.email a@b.c && git config user.name n && \
                    git config core.editor 'sleep 300;:' && git config core.pager 'sleep 300' && \
                    c() { echo $1 > f; git add f; git commit -qm $1; } && c a && git checkout -qb side && c b && \
                    git checkout -q main && c c && ! git rebase side && git add f";
    let commands =
        ["cat", conflict, "git rebase --continue", "git --paginate log", "! true < /dev/tty"];
    let world = World::new(commands.map(Reply::bash).into_iter().chain([Reply::text("done")]));
    let (mut frontend, _daemon) = world.stdio(&mut world.agentd(&["stdio", "--standalone"]));
    frontend.create(json!({ "cwd": world.project, "mode": "auto" }));
    let results = results(&frontend.run("go"));
    assert!(results.len() == 5 && results.iter().all(|(_, is_error)| !is_error), "{results:?}");
    assert_has(&world.model.body(0)["tools"][1].to_string(), &["default 600"]);
}

#[test]
fn folder_and_environment_belong_to_the_session() {
    let show = || [Reply::bash("pwd; echo [$FOO] [$DAEMONS]"), Reply::text("done")];
    let world = World::new([show(), show(), show()].into_iter().flatten());
    let _daemon = world.serve_as(world.agentd(&["serve"]).env("DAEMONS", "d"));
    let (mut first, mut second) = (world.connect(), world.connect());
    first.create(json!({ "cwd": world.project, "env": { "FOO": "1" } }));
    second.create(json!({ "cwd": world.home }));
    let own = format!("{}\n[1] []\n", world.project.display());
    assert_eq!(results(&first.run("go"))[0].0, own);
    assert_eq!(results(&second.run("go"))[0].0, format!("{}\n[] [d]\n", world.home.display()));

    // The environment outlasts an unloading, and is not in the file.
    first.call("daemon/watch", json!({}));
    first.call("session/detach", json!({}));
    first.take(|message| message["params"]["loaded"] == false);
    first.attach(&first.id.clone(), json!({}));
    assert_eq!(results(&first.run("again"))[0].0, own);
    assert!(!fs::read_to_string(&first.path).unwrap().contains("\"FOO\""));
}

#[test]
fn calls_of_one_reply_run_at_the_same_time() {
    let meet = |mine: &str, theirs: &str| {
        (
            "bash",
            json!({ "command": format!("touch {mine}; until [ -e {theirs} ]; do sleep 0.01; done; echo {mine}") }),
        )
    };
    let ran = run_calls(&[meet("a", "b"), meet("b", "a")], |world| world);
    assert_eq!(ran.results(), [("a\n".into(), false), ("b\n".into(), false)]);
}

#[test]
fn a_process_that_left_the_group_still_ends_at_a_timeout_and_at_shutdown() {
    // Job control puts each job in a group of its own, as `timeout` does for itself.
    let command = |then: &str| format!("set -m; sleep 300 & echo $! > pid; {then}");
    let ran =
        run_calls(&[("bash", json!({ "command": command("wait"), "timeout": 1 }))], |world| world);
    eventually("the job ends", || !is_running(&ran.world.read("pid")));

    let ran = bash(&command("true"));
    assert!(is_running(&ran.world.read("pid")));
    drop(ran.daemon);
    eventually("the job ends", || !is_running(&ran.world.read("pid")));
}

const OVERWRITTEN: &str = "[Lines that were written over show their last state.]\n";

#[test]
fn output_is_what_a_terminal_would_leave() {
    let long = "x".repeat(5000);
    let cases = [
        (r"10%%\r55%%\rdone\n".to_owned(), format!("{OVERWRITTEN}done\n")),
        (r"abcdef\rXY\n".into(), format!("{OVERWRITTEN}XYcdef\n")),
        (r"é€😀z\rabc\n".into(), format!("{OVERWRITTEN}abcz\n")),
        (r"wait |\b/\b-\b\e[Kok\n".into(), format!("{OVERWRITTEN}wait ok\n")),
        (r"a long line\r\e[2Kshort\n".into(), "short\n".into()),
        (r"top\na 1\nb 1\n\e[2Aa 2\nb 2\n".into(), format!("{OVERWRITTEN}top\na 2\nb 2\n")),
        (r"top\na\nb\n\e[2K\e[1A\e[2K\e[1A\e[2K\e[Gc\n".into(), "top\nc\n".into()),
        (r"top\na\nb\n\e[2F\e[Jc\n".into(), "top\nc\n".into()),
        (r"a\e[4Gb\e[2Cc\n\e[99Ad".into(), format!("{OVERWRITTEN}d  b  c\n")),
        (r"kept\e[2J\e[Hnext".into(), "kept\nnext".into()),
        (r"a\tb \r\n\r\nc\r\r\nd\r\e[0m\ne\r".into(), "a\tb \n\nc\nd\ne".into()),
        (format!(r"{long}\r\n{long}\rb"), format!("{long}\n{long}\nb")),
    ];
    let calls =
        cases.clone().map(|(raw, _)| ("bash", json!({ "command": format!("printf '{raw}'") })));
    let ran = run_calls(&calls, |world| world);
    assert_eq!(ran.results(), cases.map(|(_, left)| (left, false)));
}

#[test]
fn a_progress_bar_of_any_length_leaves_one_line_also_in_the_saved_output() {
    let bar = r"echo warning; printf '\rfetching part %d' $(seq 60000); echo";
    assert_eq!(
        bash(bar).results(),
        [(format!("{OVERWRITTEN}warning\nfetching part 60000\n"), false)]
    );
    let ran = bash(&format!("{bar}; seq 3000"));
    assert!(
        fs::read_to_string(saved(&ran)).unwrap().starts_with("warning\nfetching part 60000\n1\n")
    );
}

#[test]
fn a_secret_that_is_partly_written_over_leaves_nothing() {
    let command = r#"printf '%s\r1234\n' "$A_TOKEN"; printf '%s\e[1m%s\n' "${A_TOKEN::5}" "${A_TOKEN:5}"; seq 3000"#;
    let world = World::new([Reply::bash(command), Reply::text("done")]);
    let _daemon = world.serve();
    let env = json!({ "A_TOKEN": "q7Zp2Lk9Xw4Rt8" });
    let events = world.session_with(json!({ "env": env })).run("go");
    let saved = text(&messages(&events, "toolResult")[0]["details"]["fullOutputPath"]);
    assert!(fs::read_to_string(saved).unwrap().starts_with("1234\n**************\n1\n"));
}

/// The name is that of the test's own folder, which bubblewrap is told of too.
fn search_by_name(prepare: fn(World) -> World, sandbox: &str) {
    let world = prepare(World::new([]));
    let name = world.root.file_name().unwrap().to_str().unwrap().trim_start_matches('.');
    let command = format!(
        "pgrep -af {name}; echo found $?; (exec -a own-{name} sleep 300) & \
         until pgrep -f own-{name} > /dev/null; do sleep 0.01; done; \
         pkill -f own-{name}; wait $! 2> /dev/null; echo ended $?; env | grep -c pgrep"
    );
    world.model.push([Reply::bash(&command), Reply::text("done")]);
    let _daemon = world.serve();
    let events = world.session_with(json!({ "sandbox": sandbox, "mode": "auto" })).run("go");
    assert_eq!(results(&events)[0].0, "found 1\nended 143\n0\n[Exit status 1]");
}

#[test]
fn a_search_by_command_line_does_not_find_its_own_shell() {
    search_by_name(World::without_bubblewrap, "workspace");
    search_by_name(|world| world, "off");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_search_by_command_line_does_not_find_bubblewrap() {
    search_by_name(|world| world, "workspace");
}

#[test]
fn the_longest_command_runs_and_errors_name_their_line() {
    let longest = format!("echo ran #{}", "x".repeat(128_000 - 10));
    assert_eq!(bash(&longest).results(), [("ran\n".into(), false)]);
    let said = bash("echo $#\nno-such-program").results().remove(0).0;
    assert_has(&said, &["0\n", "line 2: no-such-program: command not found\n[Exit status 127]"]);
}

#[test]
fn a_shell_of_another_kind_gets_the_line_as_its_argument() {
    let ran = run_calls(&[("bash", json!({ "command": "a line" }))], |world| {
        let shell = world.root.join("bin/fish");
        world.program("fish", r#"echo "$@""#).settings(json!({ "shellPath": shell }))
    });
    assert_eq!(ran.results(), [("-c a line\n".into(), false)]);
}

#[test]
fn any_mix_of_text_and_controls_is_survived() {
    let long = "y".repeat(1500);
    let pieces = "a|word |é|\u{1f600}|\n|\r|\x08|\x1b[A|\x1b[9A|\x1b[3B|\x1b[7C|\x1b[D|\x1b[3000G|\x1b[K|\x1b[1K|\x1b[2K|\x1b[J|\x1b[H|\x1b[9E|\x1b]|\x1b";
    let mut pieces: Vec<_> = pieces.split('|').map(str::as_bytes).collect();
    pieces.extend([long.as_bytes(), b"\xc3", b"\x80"]);
    let states =
        std::iter::successors(Some(1u32), |state| Some(state.wrapping_mul(69069).wrapping_add(1)));
    let noise: Vec<_> =
        states.take(40_000).map(|state| pieces[(state >> 16) as usize % pieces.len()]).collect();
    let call = ("bash", json!({ "command": r"cat noise; printf '\n\e[Hend'" }));
    let (said, is_error) =
        run_calls(&[call], |world| world.file("noise", noise.concat())).results().remove(0);
    assert!(!is_error && said.ends_with("\nend"), "{said:.200}");
}
