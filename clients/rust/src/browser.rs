//! Opening a page in the user's browser.

use std::{
    env,
    process::{Command, Stdio},
};

/// With the program in `$BROWSER`, or else the desktop's. Says whether there was one to start.
pub fn open_in_browser(url: &str) -> bool {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty());
    let desktops = if cfg!(target_os = "macos") {
        set("SSH_CONNECTION").is_none().then_some("/usr/bin/open")
    } else {
        set("DISPLAY").or(set("WAYLAND_DISPLAY")).map(|_| "xdg-open")
    };
    let Some(program) = set("BROWSER").or(desktops.map(Into::into)) else {
        return false;
    };
    let mut command = Command::new(program);
    command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let Ok(mut browser) = command.spawn() else { return false };
    std::thread::spawn(move || browser.wait());
    true
}
