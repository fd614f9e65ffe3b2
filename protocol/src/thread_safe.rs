//! A short cut for the compiler's proof that a struct may cross threads.

/// Has the compiler prove once that a struct is `Send` and `Sync`. Every field has to be named.
///
/// The compiler otherwise walks every type that the struct can reach, again for each future that
/// holds it. For the structs that reach most of the daemon, that is minutes of each build.
#[doc(hidden)]
#[macro_export]
macro_rules! thread_safe {
    ($name:ident: $($field:ident),+ $(,)?) => {
        #[expect(unsafe_code)]
        const _: () = {
            fn _proof($name { $($field),+ }: $name) {
                fn is_thread_safe(_: impl Send + Sync) {}
                is_thread_safe(($($field,)+));
            }
            // SAFETY: `_proof` compiles only if it names every field, and each is `Send` and `Sync`.
            unsafe impl Send for $name {}
            // SAFETY: as above.
            unsafe impl Sync for $name {}
        };
    };
}
