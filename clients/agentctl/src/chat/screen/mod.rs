//! Has the terminal for as long as the chat does, and gives it back as it was. It knows no session.

mod attention;
mod inline;
mod keyboard;

use std::io::{self, Stdout, Write};

use crossterm::{
    cursor::Show,
    event::{
        DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange, Event,
        KeyboardEnhancementFlags, PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
    },
    execute,
    style::Print,
    terminal::{
        Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode,
        enable_raw_mode,
    },
};
use ratatui_core::{
    layout::Rect,
    terminal::{Terminal, TerminalOptions, Viewport},
    text::Text,
};
use ratatui_crossterm::CrosstermBackend;
use rustix::termios::{self, OptionalActions, OutputModes};

use self::{inline::Inline, keyboard::Keyboard};
use crate::{
    show::{Row, fit, paint},
    terminal,
};

/// With it, a terminal that can tell Shift-Enter from Enter does so. Others pass over the request.
const TELL_KEYS_APART: PushKeyboardEnhancementFlags =
    PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
/// However small the window is, there is room for this much.
const SMALLEST: Size = Size { width: 10, height: 3 };

pub struct Screen {
    pub keyboard: Keyboard,
    inline: Inline,
    /// They go into the scrollback with the next picture.
    unprinted: Vec<Row>,
    full: Option<Full>,
    title: String,
    is_known_to_have_focus: bool,
    pub is_coloured: bool,
}

/// The room for a picture.
#[derive(Clone, Copy)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

#[derive(Default)]
pub struct Picture {
    pub rows: Vec<Row>,
    /// Its row and its column. With none it is hidden.
    pub cursor: Option<(usize, usize)>,
    /// It fills the alternate screen, and leaves the conversation as it is behind that.
    pub is_full: bool,
}

/// The alternate screen.
struct Full {
    terminal: Terminal<CrosstermBackend<Stdout>>,
    area: Rect,
    /// The last full picture. A smaller one, such as a question, is drawn over its end.
    backdrop: Vec<Row>,
}

impl Screen {
    pub fn new() -> io::Result<Self> {
        let mut screen = Self {
            keyboard: Keyboard::default(),
            inline: Inline::default(),
            unprinted: Vec::new(),
            full: None,
            title: String::new(),
            is_known_to_have_focus: false,
            is_coloured: terminal::wants_colour(),
        };
        screen.acquire()?;
        Ok(screen)
    }

    /// The last column and the last row stay free, so that nothing wraps or scrolls.
    pub fn size(&self) -> Size {
        let (columns, rows) = terminal::size();
        let height = if self.full.is_some() { rows } else { rows - 1 };
        Size { width: (columns - 1).max(SMALLEST.width), height: height.max(SMALLEST.height) }
    }

    /// `None` once the terminal is gone. Dropping the future loses nothing.
    pub async fn event(&mut self) -> Option<Event> {
        let event = self.keyboard.next().await?;
        if let Event::FocusGained | Event::FocusLost = event {
            self.is_known_to_have_focus = event == Event::FocusGained;
        }
        Some(event)
    }

    /// Adds rows to the conversation.
    pub fn print(&mut self, rows: impl IntoIterator<Item = Row>) {
        self.unprinted.extend(rows);
    }

    pub fn draw(&mut self, mut picture: Picture) -> io::Result<()> {
        let Size { width, height } = self.size();
        picture.keep_within(height);
        for row in &mut picture.rows {
            *row = fit(row, width);
            if !self.is_coloured {
                row.spans.iter_mut().for_each(|span| span.style = Default::default());
            }
        }
        if let Some(full) = &mut self.full {
            return full.draw(picture);
        }
        let above = self.take_unprinted();
        let rows = picture.rows.iter().map(|row| (paint(row, self.is_coloured), row.width()));
        send(&self.inline.draw(&above, rows.collect(), picture.cursor, terminal::size()))
    }

    pub fn enter_full(&mut self) -> io::Result<()> {
        self.step_aside()?;
        execute!(io::stdout(), EnterAlternateScreen, TELL_KEYS_APART)?;
        self.full = Some(Full::new()?);
        Ok(())
    }

    pub fn leave_full(&mut self) -> io::Result<()> {
        if self.full.take().is_some() {
            execute!(io::stdout(), PopKeyboardEnhancementFlags, LeaveAlternateScreen)?;
        }
        Ok(())
    }

    /// Removes the live rows, so that plain printing can follow. The next picture goes after that.
    pub fn step_aside(&mut self) -> io::Result<()> {
        self.leave_full()?;
        let mut out = self.inline.erase(terminal::size().0);
        for line in self.take_unprinted() {
            out.extend([&line, "\r\n"]);
        }
        send(&out)
    }

    pub fn set_title(&mut self, title: String) -> io::Result<()> {
        if title != self.title {
            send(&attention::title(&title))?;
            self.title = title;
        }
        Ok(())
    }

    /// A user who is known to be looking is not disturbed.
    pub fn call_user(&self, text: &str) -> io::Result<()> {
        if self.is_known_to_have_focus {
            return Ok(());
        }
        send(&attention::bell_and_notification(text))
    }

    /// Lends the terminal to another program, or to the shell, until [`Self::acquire`].
    pub fn release(&mut self) -> io::Result<()> {
        if !self.keyboard.stop() {
            return Ok(());
        }
        let cleared = self.step_aside().and_then(|()| {
            execute!(
                io::stdout(),
                PopKeyboardEnhancementFlags,
                DisableFocusChange,
                DisableBracketedPaste,
                Print(attention::RESTORE_TITLE),
                Show
            )
        });
        self.title.clear();
        disable_raw_mode().and(cleared)
    }

    pub fn acquire(&mut self) -> io::Result<()> {
        enable_raw_mode()?;
        self.keyboard.start();
        // The reports that the chat shares with other commands print plain line feeds.
        let mut modes = termios::tcgetattr(io::stdin())?;
        modes.output_modes.insert(OutputModes::OPOST);
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &modes)?;
        execute!(
            io::stdout(),
            Print(attention::SAVE_TITLE),
            EnableBracketedPaste,
            EnableFocusChange,
            TELL_KEYS_APART
        )
    }

    fn take_unprinted(&mut self) -> Vec<String> {
        self.unprinted.drain(..).map(|row| paint(&row, self.is_coloured)).collect()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.release();
    }
}

impl Picture {
    /// Adds a picture below this one, whose cursor it takes.
    pub fn append(&mut self, below: Self) {
        if let Some((row, column)) = below.cursor {
            self.cursor = Some((self.rows.len() + row, column));
        }
        self.rows.extend(below.rows);
    }

    /// Rows go from the top for as long as the cursor stays in view, and then from the bottom.
    fn keep_within(&mut self, height: usize) {
        let excess = self.rows.len().saturating_sub(height);
        let dropped = self.cursor.map_or(0, |(row, _)| excess.min(row));
        self.rows.drain(..dropped);
        self.rows.truncate(height);
        if let Some((row, _)) = &mut self.cursor {
            *row -= dropped;
        }
    }
}

impl From<Vec<Row>> for Picture {
    fn from(rows: Vec<Row>) -> Self {
        Self { rows, ..Self::default() }
    }
}

impl Full {
    fn new() -> io::Result<Self> {
        let area = whole_area();
        execute!(io::stdout(), Clear(ClearType::All))?;
        let options = TerminalOptions { viewport: Viewport::Fixed(area) };
        let terminal = Terminal::with_options(CrosstermBackend::new(io::stdout()), options)?;
        Ok(Self { terminal, area, backdrop: Vec::new() })
    }

    fn draw(&mut self, picture: Picture) -> io::Result<()> {
        if self.area != whole_area() {
            *self = Self { backdrop: std::mem::take(&mut self.backdrop), ..Self::new()? };
        }
        let mut whole = Picture::default();
        if picture.is_full {
            self.backdrop.clone_from(&picture.rows);
        } else {
            whole.rows.clone_from(&self.backdrop);
            let above = usize::from(self.area.height).saturating_sub(picture.rows.len());
            whole.rows.resize(above, Row::default());
        }
        whole.append(picture);
        self.terminal.draw(|frame| {
            frame.render_widget(Text::from(whole.rows), frame.area());
            if let Some((row, column)) = whole.cursor {
                frame.set_cursor_position((column as u16, row as u16));
            }
        })?;
        Ok(())
    }
}

fn whole_area() -> Rect {
    let (columns, rows) = terminal::size();
    Rect::new(0, 0, columns as u16, rows as u16)
}

fn send(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}
