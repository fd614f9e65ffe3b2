//! The shape of a session's tree, and where each entry lies. Holds no entry's content.

use std::{
    collections::HashMap,
    io::{self, BufRead},
    panic::resume_unwind,
    thread,
};

use string_interner::{StringInterner, Symbol, backend::StringBackend, symbol::SymbolU32};

use crate::{
    outline::{Kind, Line, Outlines, Sketch, outline},
    store::Part,
};

/// An entry's number in the order of the file.
pub(crate) type Slot = usize;

#[derive(Clone, Default)]
pub(crate) struct Index {
    nodes: Vec<Node>,
    /// They are numbered as they come, so an id's number is its entry's slot.
    ids: StringInterner<StringBackend<SymbolU32>>,
    customs: HashMap<Box<str>, Vec<Slot>>,
    /// The last entry of the file, whatever its type.
    pub leaf: Option<Slot>,
    /// For each compaction whose first kept entry is missing, the entry that stands in for it.
    pub first_kept: HashMap<Slot, Slot>,
}

/// What a scan found wrong with a file.
#[derive(Default)]
pub(crate) struct Damage {
    /// The offset and length of each line that is no entry.
    pub lines: Vec<(u64, u32)>,
    pub orphans: Vec<Orphan>,
}

/// An entry whose parent is not in the file.
pub(crate) struct Orphan {
    pub slot: Slot,
    pub parent_id: Box<str>,
}

#[derive(Clone, Copy)]
pub(crate) struct Node {
    parent: Option<u32>,
    /// Whether `parent` stands in for a missing one, which the line still names.
    pub is_bridged: bool,
    pub kind: Kind,
    pub offset: u64,
    pub length: u32,
}

impl Index {
    /// Adds every line of `first` and of the parts that follow it, which other threads read
    /// meanwhile. Each comes with its offset.
    pub fn scan(
        &mut self,
        first: (u64, impl BufRead),
        rest: Vec<(u64, Part)>,
    ) -> io::Result<Damage> {
        let mut damage = Damage::default();
        let mut orphans = Vec::new();
        let mut add = |Line { offset, length, entry }: Line<&str>| match entry {
            Some(entry) => orphans.extend(self.add(entry, offset, length)),
            None => damage.lines.push((offset, length)),
        };
        let gather = |(offset, part)| {
            let mut lines = Outlines::default();
            outline(part, offset, |line| lines.push(line)).map(|()| lines)
        };
        thread::scope(|scope| {
            let start = |part| thread::Builder::new().spawn_scoped(scope, move || gather(part));
            let helpers: Vec<_> = rest.into_iter().map(start).collect::<io::Result<_>>()?;
            outline(first.1, first.0, &mut add)?;
            for helper in helpers {
                let lines = helper.join().unwrap_or_else(|panic| resume_unwind(panic))?;
                lines.replay(&mut add);
            }
            io::Result::Ok(())
        })?;
        for orphan in orphans {
            match self.find(&orphan.parent_id) {
                Some(parent) => self.nodes[orphan.slot].parent = Some(parent as u32),
                None => damage.orphans.push(orphan),
            }
        }
        Ok(damage)
    }

    /// Gives an orphan another parent, or makes it a root.
    pub fn bridge(&mut self, orphan: Slot, parent: Option<Slot>) {
        self.nodes[orphan].parent = parent.map(|parent| parent as u32);
        self.nodes[orphan].is_bridged = true;
    }

    pub fn parent_id(&self, slot: Slot) -> Option<&str> {
        self.parent(slot).map(|parent| self.id(parent))
    }

    pub fn find(&self, id: &str) -> Option<Slot> {
        self.ids.get(id).map(Symbol::to_usize)
    }

    pub fn id(&self, slot: Slot) -> &str {
        SymbolU32::try_from_usize(slot).and_then(|id| self.ids.resolve(id)).unwrap_or_default()
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn parent(&self, slot: Slot) -> Option<Slot> {
        self.nodes[slot].parent.map(|parent| parent as Slot)
    }

    pub fn node(&self, slot: Slot) -> Node {
        self.nodes[slot]
    }

    /// Every entry of a kind, on any branch, in the order of the file.
    pub fn all(&self, kind: Kind) -> impl DoubleEndedIterator<Item = Slot> {
        (0..self.nodes.len()).filter(move |&slot| self.nodes[slot].kind == kind)
    }

    pub fn customs(&self, custom_type: &str) -> &[Slot] {
        self.customs.get(custom_type).map_or(&[], Vec::as_slice)
    }

    /// `from` and its ancestors, the root last. A damaged file's cycle is walked once.
    pub fn ancestry(&self, from: Option<Slot>) -> impl Iterator<Item = Slot> {
        let mut seen = vec![false; self.nodes.len()];
        std::iter::successors(from, |&slot| self.parent(slot))
            .take_while(move |&slot| !std::mem::replace(&mut seen[slot], true))
    }

    /// Returns the entry as an orphan if its parent has not been seen yet.
    fn add(&mut self, entry: Sketch<&str>, offset: u64, length: u32) -> Option<Orphan> {
        let Sketch { id, parent_id, kind, custom_type } = entry;
        let parent = parent_id.and_then(|id| self.find(id));
        let node = Node {
            parent: parent.map(|slot| slot as u32),
            is_bridged: false,
            kind,
            offset,
            length,
        };
        let slot = self.ids.get_or_intern(id).to_usize();
        match self.nodes.get_mut(slot) {
            Some(with_same_id) => *with_same_id = node,
            None => self.nodes.push(node),
        }
        self.leaf = Some(slot);
        if let Some(name) = custom_type {
            self.customs.entry(name.into()).or_default().push(slot);
        }
        if parent.is_some() {
            return None;
        }
        parent_id.map(|parent_id| Orphan { slot, parent_id: parent_id.into() })
    }
}
