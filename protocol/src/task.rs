//! Handing work to Tokio with its type erased.
//!
//! Tokio's code for a task is compiled again for each type of work and of result, at some kilobytes
//! a copy. The copies would make the build slower and an idle daemon larger.

use std::any::Any;

use futures_util::future::BoxFuture;
use tokio::task::JoinHandle;

/// A result whose type only its sender and its receiver know.
pub struct Erased(Box<dyn Any + Send>);

/// As `tokio::spawn`.
pub fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    let work: BoxFuture<'static, T> = Box::pin(work);
    tokio::spawn(work)
}

impl Erased {
    pub fn new<T: Send + 'static>(result: T) -> Self {
        Self(Box::new(result))
    }

    pub fn restore<T: 'static>(self) -> T {
        *self.0.downcast().expect("a result is restored to the type that it had")
    }
}
