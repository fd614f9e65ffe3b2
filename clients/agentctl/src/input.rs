//! Gathers a prompt from piped input, `@FILE` arguments and words.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::Path,
    sync::mpsc,
    time::Duration,
};

use agentd_cli::far_side;
use agentd_protocol::{Image, Object, PromptParams};
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Usage, terminal::note};

/// For all input together. It keeps the request under the daemon's limit on a message.
pub const MAX_BYTES: u64 = 20 << 20;
/// After this long on an open pipe, the user is told what the wait is for.
const PATIENCE: Duration = Duration::from_secs(3);

/// `fallback` is taken as the prompt if there is no other.
pub fn gather(arguments: &[String], fallback: Option<&mut Option<String>>) -> Result<PromptParams> {
    let (mut parts, mut words, mut images, mut room) =
        (Vec::new(), Vec::new(), Vec::new(), MAX_BYTES);
    for argument in arguments {
        // `@alice said so` is a sentence, unless a file has that very name.
        let is_file = |path: &&str| !path.contains(char::is_whitespace) || Path::new(path).exists();
        let Some(path) = argument.strip_prefix('@').filter(|path| !path.is_empty()).filter(is_file)
        else {
            words.push(argument.as_str());
            continue;
        };
        let bytes = attachment(path, &mut room)?;
        match image_type(&bytes) {
            Some(kind) => {
                images.push(Image { data: BASE64_STANDARD.encode(bytes), mime_type: kind.into() })
            }
            None => parts.push(format!("<file path={path:?}>\n{}\n</file>", decode(&bytes, path)?)),
        }
    }
    if !io::stdin().is_terminal() {
        parts.insert(0, decode(&piped(&mut room)?, "the piped input")?);
    }
    let mut prompt = PromptParams {
        text: words.join(" "),
        attachments: parts,
        images,
        ..PromptParams::default()
    };
    if prompt.joined().is_empty() && prompt.images.is_empty() {
        let none = || Usage("there is no prompt; give one as an argument, or pipe it in".into());
        prompt.text = fallback.and_then(Option::take).ok_or_else(none)?;
    }
    Ok(prompt)
}

pub fn schema(path: &Path) -> Result<Object, Usage> {
    let name = path.display().to_string();
    let text = decode(&read(File::open(path), &name, &mut { MAX_BYTES })?, &name)?;
    let problem = match jsonc_parser::parse_to_serde_value(&text, &Default::default()) {
        Ok(serde_json::Value::Object(schema)) => return Ok(schema),
        Ok(_) => String::new(),
        Err(error) => format!(": {error}"),
    };
    Err(Usage(format!("{name} must hold a JSON Schema, as one object{problem}")))
}

/// With `--remote` it is still this machine's file, which the user is told.
fn attachment(path: &str, room: &mut u64) -> Result<Vec<u8>, Usage> {
    let bytes = read(File::open(path), path, room);
    let Some(far_side) = far_side::get() else { return bytes };
    let machine = &far_side.machine;
    let bytes = bytes.map_err(|Usage(problem)| {
        Usage(format!(
            "{problem}. An @FILE is read on this machine; name a file of {machine} without the @"
        ))
    })?;
    note(&format!("sending this machine's {path} to {machine}"));
    Ok(bytes)
}

fn piped(room: &mut u64) -> Result<Vec<u8>, Usage> {
    // Nothing is sent: the thread learns of the end when the sender is dropped.
    let (_reading, finished) = mpsc::sync_channel::<()>(0);
    std::thread::spawn(move || {
        if finished.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            note("waiting for the end of the piped input; if there is none, add </dev/null");
        }
    });
    read(Ok(io::stdin()), "the piped input", room)
}

fn read(source: io::Result<impl Read>, name: &str, room: &mut u64) -> Result<Vec<u8>, Usage> {
    let mut bytes = Vec::new();
    let length = source.and_then(|source| source.take(*room + 1).read_to_end(&mut bytes));
    let length = length.map_err(|error| Usage(format!("cannot read {name}: {error}")))?;
    let too_much = format!(
        "{name} takes the prompt over {} MiB; let the agent read it instead",
        MAX_BYTES >> 20
    );
    *room = room.checked_sub(length as u64).ok_or(Usage(too_much))?;
    Ok(bytes)
}

fn decode(bytes: &[u8], name: &str) -> Result<String, Usage> {
    let text = agentd_protocol::encoding::decode(bytes);
    if text.contains('\0') {
        return Err(Usage(format!(
            "{name} is not text; an image goes in as @FILE (PNG, JPEG, GIF, WebP or BMP)"
        )));
    }
    Ok(text.trim_end_matches(['\r', '\n']).into())
}

/// By content, since a screenshot's name often has no extension or a wrong one.
pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', _, b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        [b'B', b'M', _, _, _, _, 0, 0, 0, 0, ..] => Some("image/bmp"),
        _ => None,
    }
}
