//! `agentctl`: the command-line frontend. It links no part of the daemon.

fn main() -> std::process::ExitCode {
    agentctl::main()
}
