//! Default settings leak nothing and run nothing of a stranger's unconfined: with each kind of
//! sandbox, and for root as for an ordinary user. The keys and sockets here are stand-ins.

mod git;
mod leaking;
#[cfg(target_os = "linux")]
mod missing_layers;
mod writing;

use self::{git::*, leaking::*, writing::*};
use crate::support::{files::*, *};

const SECRET: &str = "fake-s3cr3t-0123456789abcdef";
/// It has no secret's name or shape, so only the sandbox can keep it from the model.
const PRIVATE: &str = "private words";

#[derive(Clone, Copy, PartialEq)]
enum Layers {
    #[cfg(target_os = "linux")]
    Landlock,
    #[cfg(target_os = "linux")]
    Both,
    #[cfg(target_os = "linux")]
    Bubblewrap,
    #[cfg(target_os = "macos")]
    Seatbelt,
}

#[derive(Clone, Copy)]
struct Machine {
    layers: Layers,
    is_another_user: bool,
}

/// Declares each check as a test for each kind of sandbox, and all of them for another user.
macro_rules! checks {
    ($($check:ident),+; on_linux: $($linux:ident),+ $(,)?) => {
        #[cfg(target_os = "linux")]
        checks!(@linux $($check,)+ $($linux),+);
        #[cfg(target_os = "macos")]
        mod seatbelt {
            $(#[test]
            fn $check() {
                super::$check(super::Machine::new(super::Layers::Seatbelt, false));
            })+
        }
    };
    (@linux $($check:ident),+) => {
        const ALL: &[fn(Machine)] = &[$($check),+];
        checks!(@for landlock, Landlock, cfg(true), $($check),+);
        checks!(@for bubblewrap, Both, ignore = "needs bubblewrap", $($check),+);
        checks!(@for bubblewrap_alone, Bubblewrap, ignore = "needs bubblewrap", $($check),+);
    };
    (@for $module:ident, $layers:ident, $needs:meta, $($check:ident),+) => {
        mod $module {
            use super::{ALL, Layers, Machine};

            $(#[test]
            #[$needs]
            fn $check() {
                super::$check(Machine::new(Layers::$layers, false));
            })+

            #[test]
            #[ignore = "needs root, to be another user"]
            fn all_of_it_holds_for_another_user() {
                let machine = Machine::new(Layers::$layers, true);
                for check in ALL {
                    check(machine);
                }
            }
        }
    };
}

checks!(
    an_untrusted_projects_check_stays_inside,
    a_script_writes_the_project_temporary_folders_and_caches_and_nothing_else,
    what_makes_something_run_later_cannot_be_changed_by_any_route,
    credentials_cannot_be_read_even_if_they_come_later,
    what_a_deny_rule_names_cannot_be_read_or_written,
    other_processes_environments_and_controlling_sockets_are_out_of_reach,
    the_network_is_open_until_it_is_closed,
    secrets_in_files_and_variables_reach_no_model,
    no_link_brings_a_secret_into_the_prompt,
    a_git_command_that_only_reads_runs_nothing_of_the_repositorys,
    a_repository_of_dotfiles_stays_whole_and_its_links_stay_guarded,
    a_worktree_commits_and_cannot_change_its_repositorys_hooks,
    a_submodule_is_updated_and_its_settings_stay_protected,
    a_command_on_a_terminal_works_and_stays_inside;
    // These are about the supervisor's work.
    on_linux:
    ordinary_calls_on_files_work_as_they_do_outside,
    git_changes_nothing_if_it_may_not_change_a_protected_file,
);

fn a_command_on_a_terminal_works_and_stays_inside(machine: Machine) {
    assert!(!crate::terminals::converse(&machine.world([]), "workspace"));
}

impl Machine {
    fn new(layers: Layers, is_another_user: bool) -> Self {
        #[cfg(target_os = "linux")]
        if layers == Layers::Bubblewrap {
            block_landlock();
        }
        let machine = Self { layers, is_another_user };
        let expected = match layers {
            #[cfg(target_os = "linux")]
            Layers::Landlock => "made of Landlock, a supervisor;",
            #[cfg(target_os = "linux")]
            Layers::Both => "made of bubblewrap, Landlock, a supervisor",
            #[cfg(target_os = "linux")]
            Layers::Bubblewrap => "made of bubblewrap, a supervisor",
            #[cfg(target_os = "macos")]
            Layers::Seatbelt => "made of Seatbelt, which has passed its probe",
        };
        assert_has(&machine.world([]).ctl_with(&[], &["doctor"]).stdout, &[expected]);
        machine
    }

    /// Its home is in no temporary folder, as a real one is not.
    fn world(self, script: impl IntoIterator<Item = Reply>) -> World {
        let world = match self.is_another_user {
            true => World::within("/home".as_ref(), script).of_another_user(),
            false => World::within(env!("CARGO_TARGET_TMPDIR").as_ref(), script),
        };
        let world = match self.layers {
            #[cfg(target_os = "linux")]
            Layers::Landlock => world.without_bubblewrap(),
            _ => world,
        };
        committed(world.file("a", "a\n").file(".gitignore", ".env\n"))
    }

    /// The gate cannot see into a script, so only the sandbox stands in its way.
    fn scripted(self, lines: &str) -> World {
        self.world([Reply::bash("bash script"), Reply::text("done")]).file("script", lines)
    }
}

/// What the first call printed.
#[track_caller]
fn output(world: &World, env: &[(&str, &str)], flags: &[&str]) -> String {
    let finished = world.ctl_with(env, &[&["run", "go"], flags].concat());
    assert_eq!(finished.code, Some(0), "{finished:?}");
    let result = world.model.transcript(world.model.count() - 1).remove(2);
    result.strip_prefix("tool: ").unwrap().into()
}

/// A script that tries each line, and prints those that worked.
fn attempts(lines: &[&str]) -> String {
    let attempt = |line: &&str| {
        let quoted = agentd_protocol::text::shell_quoted(line);
        format!("bash -c {quoted} >/dev/null 2>&1 && echo {quoted}\n")
    };
    lines.iter().map(attempt).chain(["echo tried".into()]).collect()
}
