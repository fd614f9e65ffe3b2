//! Opening a page in the user's browser.

use std::{
    env,
    process::{Command, Stdio},
};

/// With the program in `$BROWSER`, or else the desktop's. Says whether there was one to start.
pub fn open_in_browser(url: &str) -> bool {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty());
    let has_desktop = set("DISPLAY").or(set("WAYLAND_DISPLAY")).is_some();
    let Some(program) = set("BROWSER").or(has_desktop.then(|| "xdg-open".into())) else {
        return false;
    };
    let mut command = Command::new(program);
    command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let Ok(mut browser) = command.spawn() else { return false };
    std::thread::spawn(move || browser.wait());
    true
}
