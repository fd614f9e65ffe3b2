//! Parts a leading `<think>` block from the answer, for servers that leave it in `content`.

pub(super) const OPENING: &str = "<think>";
pub(super) const CLOSING: &str = "</think>";

#[derive(Default)]
pub(super) struct ThinkTags {
    place: Place,
    /// What may be the start of a tag.
    held: String,
}

#[derive(Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Inside,
    /// In the white space after the block.
    After,
    Answer,
}

impl ThinkTags {
    /// Returns the thinking and the answer that are now certain.
    pub fn take(&mut self, piece: String) -> (String, String) {
        if self.place == Place::Answer {
            return (String::new(), piece);
        }
        let mut rest = std::mem::take(&mut self.held) + &piece;
        let mut thinking = String::new();
        if self.place == Place::Start {
            if let Some(inside) = rest.trim_start().strip_prefix(OPENING) {
                rest = inside.into();
                self.place = Place::Inside;
            } else if OPENING.starts_with(rest.trim_start()) && rest.len() <= 2 * OPENING.len() {
                self.held = std::mem::take(&mut rest);
            } else {
                self.place = Place::Answer;
            }
        }
        if self.place == Place::Inside {
            if let Some((inside, after)) = rest.split_once(CLOSING) {
                thinking = inside.into();
                rest = after.into();
                self.place = Place::After;
            } else {
                let tag = rest.rfind('<').filter(|&at| CLOSING.starts_with(&rest[at..]));
                self.held = rest.split_off(tag.unwrap_or(rest.len()));
                thinking = std::mem::take(&mut rest);
            }
        }
        if self.place == Place::After {
            rest = rest.trim_start().into();
            if !rest.is_empty() {
                self.place = Place::Answer;
            }
        }
        (thinking, rest)
    }

    /// The same for what is still held when the reply ends.
    pub fn flush(&mut self) -> (String, String) {
        let held = std::mem::take(&mut self.held);
        if self.place == Place::Inside { (held, String::new()) } else { (String::new(), held) }
    }
}
