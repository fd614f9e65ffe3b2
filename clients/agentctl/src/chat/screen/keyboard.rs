//! The terminal's events, and a way out of a chat that has stopped reading them.

use std::{
    cell::RefCell,
    collections::VecDeque,
    future::poll_fn,
    io,
    rc::Rc,
    task::Poll,
    time::{Duration, Instant},
};

use crossterm::event::{Event, EventStream, KeyCode, KeyModifiers};
use futures_util::StreamExt;
use tokio::signal::unix::{SignalKind, signal};

/// A chat that has read no key for this long waits for a daemon that is stuck.
const STALLED_AFTER: Duration = Duration::from_secs(3);

/// It is empty while another program has the terminal.
#[derive(Clone, Default)]
pub struct Keyboard(Rc<RefCell<Option<Reader>>>);

struct Reader {
    stream: EventStream,
    /// What came while the chat was stalled.
    ahead: VecDeque<Event>,
    last_read: Instant,
}

impl Keyboard {
    pub(super) fn start(&self) {
        let stream = EventStream::new();
        self.0.replace(Some(Reader { stream, ahead: VecDeque::new(), last_read: Instant::now() }));
    }

    /// Says whether it had been started.
    pub(super) fn stop(&self) -> bool {
        self.0.take().is_some()
    }

    pub(super) async fn next(&self) -> Option<Event> {
        poll_fn(|context| {
            let mut reader = self.0.borrow_mut();
            let Some(reader) = reader.as_mut() else { return Poll::Ready(None) };
            reader.last_read = Instant::now();
            match reader.ahead.pop_front() {
                Some(event) => Poll::Ready(Some(event)),
                None => reader.stream.poll_next_unpin(context).map(|event| event?.ok()),
            }
        })
        .await
    }

    /// Ends at Ctrl-C, Ctrl-D or a signal that a stalled chat cannot take. It has to be polled after
    /// the chat, in the same task, so that its ticks make a chat that is well read the keys.
    pub async fn given_up(&self) -> io::Result<()> {
        let mut signals = [signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
        let mut ticks = tokio::time::interval(STALLED_AFTER / 3);
        poll_fn(|context| {
            while ticks.poll_tick(context).is_ready() {}
            let mut reader = self.0.borrow_mut();
            let Some(reader) = reader.as_mut().filter(|it| it.last_read.elapsed() >= STALLED_AFTER)
            else {
                return Poll::Pending;
            };
            while let Poll::Ready(Some(Ok(event))) = reader.stream.poll_next_unpin(context) {
                reader.ahead.push_back(event);
            }
            let is_signalled = signals.iter_mut().any(|it| it.poll_recv(context).is_ready());
            if is_signalled || reader.ahead.iter().any(is_way_out) {
                return Poll::Ready(Ok(()));
            }
            Poll::Pending
        })
        .await
    }
}

fn is_way_out(event: &Event) -> bool {
    event.as_key_press_event().is_some_and(|key| {
        key.modifiers == KeyModifiers::CONTROL && matches!(key.code, KeyCode::Char('c' | 'd'))
    })
}
