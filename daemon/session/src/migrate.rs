//! Brings Pi's versions 1 and 2 up to version 3, UTF-16 to UTF-8, and older messages up to ours.

use std::{
    fs,
    io::{BufRead, Cursor},
};

use agentd_protocol::{
    Object,
    json::{encode, repair_surrogates},
    text,
};
use serde_json::Value;

use crate::{
    Error, Header,
    header::{VERSION, is_wide},
    lines::each_line,
    store::Store,
};

/// For a system message that sets the mode's section and has no `toolsWithheld`. agentd 0.1 wrote
/// those, and so does Pi when it compacts. They name the tools only in the section's opening tag.
pub(crate) fn withheld_tools(section: Option<&str>) -> Vec<String> {
    let listed = section.and_then(|text| text.split_once("without=\"")?.1.split_once('"'));
    match listed {
        Some((names, _)) => names.split_whitespace().map(Into::into).collect(),
        None => Vec::new(),
    }
}

/// Replaces the file in one step, and keeps the original beside it as `NAME.v1.bak` or `.v2.bak`.
pub(crate) fn in_place(store: Store) -> Result<Store, Error> {
    let Some((version, bytes)) = upgraded(&store)? else { return Ok(store) };
    let names =
        (0..).map(|n| format!("v{version}.bak{}", if n == 0 { "".into() } else { n.to_string() }));
    let backup =
        names.map(|name| store.path.with_added_extension(name)).find(|path| !path.exists());
    let backup = backup.unwrap_or_default();
    let copy = |_| fs::copy(&store.path, &backup).and_then(|_| fs::File::open(&backup)?.sync_all());
    fs::hard_link(&store.path, &backup).or_else(copy).map_err(Error::io("back up", &store.path))?;
    Store::replace(&store.path, &bytes).inspect_err(|_| drop(fs::remove_file(&backup)))
}

pub(crate) fn in_memory(store: Store) -> Result<Store, Error> {
    Ok(upgraded(&store)?
        .map_or(store.clone(), |(_, bytes)| Store::in_memory(store.path, bytes, true)))
}

/// The version found and the new bytes, unless the file is current.
fn upgraded(store: &Store) -> Result<Option<(u32, Vec<u8>)>, Error> {
    let mut reader = store.reader();
    let was_wide = is_wide(&mut reader);
    if was_wide {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map_err(Error::io("read", &store.path))?;
        reader = Box::new(Cursor::new(text::decode(&bytes))) as Box<dyn BufRead>;
    }
    let (mut header, _) = Header::read(&mut reader, &store.path)?;
    let version = header.version;
    if version >= VERSION && !was_wide {
        return Ok(None);
    }
    header.version = version.max(VERSION);
    let mut bytes = (encode(&header) + "\n").into_bytes();
    let mut number = 0;
    let read = each_line(reader, |line| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        match serde_json::from_str(&String::from_utf8_lossy(&repair_surrogates(line))) {
            Ok(mut entry) => {
                number += 1;
                upgrade(&mut entry, version, number);
                bytes.extend(encode(&entry).bytes());
            }
            Err(_) => bytes.extend(line),
        }
        bytes.push(b'\n');
    });
    read.map_err(Error::io("read", &store.path))?;
    Ok(Some((version, bytes)))
}

/// `number` counts the lines that parse, with the header as 0.
fn upgrade(entry: &mut Object, version: u32, number: u64) {
    // Not random, so that the ids seen in a mere look are those that a later opening stores.
    let id = |number: u64| {
        (number > 0).then(|| format!("{:08x}", (number as u32).wrapping_mul(0x9e37_79b1)))
    };
    if version < 2 {
        entry.insert("id".into(), id(number).into());
        entry.insert("parentId".into(), id(number - 1).into());
        if let Some(kept) =
            entry.shift_remove("firstKeptEntryIndex").as_ref().and_then(Value::as_u64).and_then(id)
        {
            entry.insert("firstKeptEntryId".into(), kept.into());
        }
    }
    let role = entry.get_mut("message").and_then(|message| message.get_mut("role"));
    if let Some(role) = role.filter(|role| *role == "hookMessage") {
        *role = "custom".into();
    }
}
