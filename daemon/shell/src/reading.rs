//! The programs that are known to change nothing, beyond the files that they are seen to write.

use crate::{
    Word,
    arguments::{Arguments, listed},
};

const ALWAYS: &str = "ls cat tac nl head tail wc grep egrep fgrep rg ag fd fdfind find tree stat du df pwd echo printf true false test [ \
    which type command env printenv sort uniq cut paste tr rev fold column expand diff cmp comm jq basename dirname realpath readlink \
    od xxd hexdump strings base64 md5sum sha1sum sha256sum sha512sum cksum seq sleep expr uname whoami id nproc ps free uptime tee";
/// With one of these alone, a program from the `PATH` only says what it is.
const ABOUT_ITSELF: &str = "--version --help";

pub(crate) fn only_reads(program: &str, rest: &[Word]) -> bool {
    let arguments = Arguments::parse(program, rest);
    // An argument that is not known yet could be an option that writes.
    let has_no_hidden_option = !arguments.operands().iter().any(Word::is_open);
    let script = || {
        let mut scripts = arguments.values("-e --expression");
        if !arguments.has("-e --expression")
            && let Some(first) = arguments.operands().first()
        {
            scripts.push(first.clone());
        }
        scripts.into_iter()
    };
    match program {
        _ if matches!(rest, [only] if listed(ABOUT_ITSELF, &only.text)) => true,
        "sed" => {
            has_no_hidden_option
                && !arguments.has("-f --file")
                && script().all(|script| script.known().is_some_and(is_plain_sed))
        }
        "awk" | "gawk" | "mawk" => {
            let acts = |text: &str| {
                ["system", "getline", "@load", "|", ">"]
                    .iter()
                    .any(|mark| text.replace("||", "").replace(">=", "").contains(mark))
            };
            has_no_hidden_option
                && !arguments.has("-f --file -i")
                && script().all(|script| script.known().is_some_and(|text| !acts(text)))
        }
        "date" => {
            !arguments.has("-s --set")
                && arguments.operands().iter().all(|word| word.text.starts_with('+'))
        }
        "file" => !arguments.has("-C --compile"),
        "sort" | "tree" | "rg" | "fd" | "fdfind" => has_no_hidden_option,
        _ => listed(ALWAYS, program),
    }
}

/// Whether it has only addresses, `p`, `d`, `q`, `=`, and `s` with flags that neither write nor run.
fn is_plain_sed(script: &str) -> bool {
    let mut rest = script.chars();
    let past = |rest: &mut std::str::Chars, end: char| {
        while let Some(next) = rest.next() {
            if next == end {
                return true;
            }
            (next == '\\').then(|| rest.next());
        }
        false
    };
    while let Some(next) = rest.next() {
        let is_plain = match next {
            '/' => past(&mut rest, '/'),
            's' => rest.next().is_some_and(|end| past(&mut rest, end) && past(&mut rest, end)),
            _ => next.is_ascii_digit() || "pdqgI=$,;!{}+~ \n".contains(next),
        };
        if !is_plain {
            return false;
        }
    }
    true
}
