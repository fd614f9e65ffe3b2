//! The markers of an `apply_patch` call, for all that only want to know its files. The tool has the parser.

use crate::Object;

pub const TOOL: &str = "apply_patch";
/// The argument that holds the patch.
pub const ARGUMENT: &str = "input";
/// What other harnesses call it. A call is stored as it was sent.
pub const OTHER_NAMES: [&str; 2] = ["patch", "patchText"];

pub const BEGIN: &str = "*** Begin Patch";
pub const ADD: &str = "*** Add File:";
pub const DELETE: &str = "*** Delete File:";
pub const UPDATE: &str = "*** Update File:";
pub const MOVE: &str = "*** Move to:";

/// The paths as the patch writes them. There are none if the arguments hold no patch.
pub fn paths(arguments: &Object) -> Vec<&str> {
    let mut names = [ARGUMENT].into_iter().chain(OTHER_NAMES);
    let text = names.find_map(|name| arguments.get(name)?.as_str()).unwrap_or_default();
    let lines = text.lines().skip_while(|line| line.trim() != BEGIN);
    let named = lines.filter_map(|line| {
        [ADD, DELETE, UPDATE, MOVE].iter().find_map(|marker| line.strip_prefix(marker))
    });
    named.map(str::trim).collect()
}
