//! Which of its arguments a program reads, and which it writes.

use crate::{
    How, Step, Word,
    arguments::{Arguments, listed},
    programs::without_dots,
    walk::Walk,
    words::program_of,
};

/// They never show or copy what is in the files that they are given.
const BLIND: &str = "ls echo printf test [ stat touch mkdir rmdir rm unlink chmod chown chgrp du df wc file realpath readlink basename dirname which type tee truncate shred ssh-keygen";
/// Each operand is a file whose content they show or copy.
const READERS: &str = "cat tac nl head tail less more bat strings xxd od hexdump base64 base32 diff cmp comm sort uniq cut paste rev fold column tar zip gzip vi vim nano";
/// The same, after a pattern or a program.
const FILTERS: &str = "grep egrep fgrep rg ag sed awk gawk mawk jq yq";
const WRITE_ALL: &str = "touch mkdir mkfifo tee truncate shred";
const COMPRESSORS: &str = "gzip gunzip bzip2 bunzip2 xz unxz zstd";

impl Walk<'_> {
    pub(crate) fn effects(&mut self, program: &str, rest: &[Word], step: &mut Step) {
        if program == "git" {
            return self.git(rest, step);
        }
        let arguments = Arguments::parse(program, rest);
        self.marked_options(&arguments, step);
        let (written, how) = written(program, &arguments);
        step.touches.extend(written.iter().flat_map(|word| self.touches(word, how)));
        step.touches.extend(
            read(program, &arguments).iter().flat_map(|(word, how)| self.touches(word, *how)),
        );
        // What is copied or moved into a folder keeps its name there.
        if let ("cp" | "mv", [sources @ .., folder]) = (program, arguments.operands()) {
            let inside = sources.iter().map(|source| {
                Word::from(format!(
                    "{}/{}",
                    folder.text,
                    program_of(source.text.trim_end_matches('/'))
                ))
            });
            let is_folder =
                self.paths(folder).is_some_and(|paths| paths.iter().any(|path| path.is_dir()));
            step.touches.extend(
                inside
                    .filter(|word| is_folder && word.known().is_some())
                    .flat_map(|word| self.touches(&word, How::Writes)),
            );
        }
        if program == "rm"
            && written.iter().any(|word| word.is_glob && program_of(&word.text) == "*")
        {
            step.risks.push("deletes every file in a folder");
        }
        if listed("psql mysql mariadb sqlite3", program)
            && rest.iter().any(|word| {
                ["DROP ", "TRUNCATE "].iter().any(|verb| word.text.to_uppercase().contains(verb))
            })
        {
            step.risks.push("deletes data that is kept elsewhere");
        }
        if program == "gh" && changes_through_api(&arguments) {
            step.risks.push("changes or deletes data that is kept elsewhere");
        }
        if program == "mkdir" {
            let made: Vec<_> =
                written.iter().filter_map(|word| self.paths(word)).flatten().collect();
            self.made.extend(made.iter().map(|path| without_dots(path)));
        }
        if program == "mv" && written.last().is_some_and(|target| target.text.starts_with("/dev/"))
        {
            step.risks.push("moves files over a device");
        }
        let is_root =
            |mount: &Word| mount.text.starts_with("/:") || mount.text.contains("docker.sock");
        if listed("docker podman", program)
            && arguments.values("-v --volume --mount").iter().any(is_root)
        {
            step.risks.push("gives a container the whole machine");
        }
    }

    pub(crate) fn marked_options(&mut self, arguments: &Arguments, step: &mut Step) {
        let outputs = arguments.marked('>');
        step.touches.extend(
            outputs
                .iter()
                .filter(|word| word.text != "-")
                .flat_map(|word| self.touches(word, How::Writes)),
        );
        for line in arguments.marked('$') {
            self.script(&line);
        }
    }
}

/// A `POST` mostly adds something, such as a comment, which can be taken back.
fn changes_through_api(arguments: &Arguments) -> bool {
    let is_lasting = |method: &Word| !listed("GET HEAD POST", &method.text.to_uppercase());
    arguments.operands().first().is_some_and(|first| first.text == "api")
        && arguments.values("-X --method").iter().any(is_lasting)
}

/// Beside those that `options.txt` marks.
fn written(program: &str, arguments: &Arguments) -> (Vec<Word>, How) {
    let operands = arguments.operands();
    let after = |count: usize| operands.get(count..).unwrap_or_default().to_vec();
    let or_here = |folders: Vec<Word>| if folders.is_empty() { vec![".".into()] } else { folders };
    let written = match program {
        "rm" | "rmdir" | "unlink" | "rimraf" => return (after(0), How::Replaces),
        // A link is a way to write what it leads to.
        "mv" | "ln" if program == "mv" || !arguments.has("-s --symbolic") => after(0),
        "ln" => linked(operands),
        _ if listed(WRITE_ALL, program) => after(0),
        _ if listed(COMPRESSORS, program) && !arguments.has("-c --stdout -l --list -t --test") => {
            after(0)
        }
        "chmod" | "chown" | "chgrp" if operands.len() == 1 || arguments.has("--reference") => {
            after(0)
        }
        "chmod" | "chown" | "chgrp" | "uniq" | "xxd" => after(1),
        "install" if arguments.has("-d --directory") => after(0),
        "cp" if arguments.has("-s --symbolic-link -l --link") => after(0),
        "cp" | "install" if arguments.has("-t --target-directory") => Vec::new(),
        "cp" | "install" | "rsync" => Vec::from_iter(operands.last().cloned()),
        "sed" if arguments.has("-i --in-place") => {
            after(usize::from(!arguments.has("-e --expression -f --file")))
        }
        "perl" | "ruby" if arguments.has("-i") => after(0),
        "awk" | "gawk" if arguments.has("-i") => after(1),
        "dd" => operands
            .iter()
            .filter_map(|word| Some(word.with_text(word.text.strip_prefix("of=")?)))
            .collect(),
        "zip" => Vec::from_iter(operands.first().cloned()),
        "unzip" if !arguments.has("-d -l -p -t") => vec![".".into()],
        "curl" if arguments.has("-O --remote-name") && !arguments.has("--output-dir") => {
            vec![".".into()]
        }
        "wget" if !arguments.has("-O -P --output-document --directory-prefix --spider") => {
            vec![".".into()]
        }
        "patch" => or_here(operands.first().cloned().into_iter().collect()),
        "python" | "python3"
            if arguments.values("-m").iter().any(|module| module.text == "venv") =>
        {
            after(0)
        }
        "tar" => {
            // Its oldest form has the options as a first word with no dash.
            let letters = if arguments.has("-x -c -t --extract --create --list") {
                ""
            } else {
                operands.first().map_or("", |word| &word.text)
            };
            match (
                letters.contains('x') || arguments.has("-x --extract"),
                letters.contains(['c', 'r', 'u']),
            ) {
                (true, _) => or_here(arguments.values("-C --directory")),
                (false, true) => Vec::from_iter(operands.get(1).cloned()),
                (false, false) if arguments.has("-c --create -r -u") => {
                    arguments.values("-f --file")
                }
                (false, false) => Vec::new(),
            }
        }
        _ => Vec::new(),
    };
    (written.into_iter().filter(|word| word.text != "-").collect(), How::Writes)
}

/// A symbolic link's target counts from where the link is.
fn linked(operands: &[Word]) -> Vec<Word> {
    let [target, link] = operands else { return operands.into() };
    if !target.text.starts_with('/')
        && !target.is_open()
        && let Some((folder, _)) = link.text.rsplit_once('/')
    {
        return vec![target.with_text(&format!("{folder}/{}", target.text)), link.clone()];
    }
    vec![target.clone(), link.clone()]
}

fn read(program: &str, arguments: &Arguments) -> Vec<(Word, How)> {
    let operands = arguments.operands();
    let (files, how) = match program {
        _ if listed(BLIND, program) => return Vec::new(),
        _ if listed(READERS, program) => (operands, How::Reads),
        _ if listed(FILTERS, program) => {
            let has_program = !arguments.has("-e --regexp --expression -f --file --files");
            (operands.get(usize::from(has_program)..).unwrap_or_default(), How::Reads)
        }
        "cp" | "mv" | "ln" | "scp" | "rsync" | "install"
            if !arguments.has("-t --target-directory") =>
        {
            (&operands[..operands.len().saturating_sub(1)], How::Reads)
        }
        _ => (operands, How::Names),
    };
    // `-d @FILE`, `if=FILE` and `--env-file=FILE` name one too.
    let values = arguments
        .options()
        .iter()
        .filter(|(name, _)| !name.starts_with("--exclude") && !listed("-e -g --glob", name));
    let all = files
        .iter()
        .map(|word| (word, how))
        .chain(values.filter_map(|(_, value)| Some((value.as_ref()?, How::Names))));
    let inner = all.clone().filter_map(|(word, _)| {
        Some((word.with_text(word.text.rsplit_once(['=', '@'])?.1), How::Names))
    });
    all.map(|(word, how)| (word.clone(), how)).chain(inner).collect()
}
