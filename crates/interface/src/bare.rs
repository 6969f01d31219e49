//! A lock and a cache per thread, under the names that `std` has for them but without it.
//!
//! No feature can ask for `std` here: Cranelift turns on the default ones everywhere, and tracera
//! may name only those that the published crate has too.

use core::cell::Cell;
use spin::mutex::SpinMutex;

pub(crate) mod sync {
    pub(crate) use alloc::sync::Arc;

    /// Never made: a spin lock is not poisoned.
    pub(crate) struct PoisonError<Guard>(Guard);

    impl<Guard> PoisonError<Guard> {
        pub fn into_inner(self) -> Guard {
            self.0
        }
    }

    type Locked<Guard> = Result<Guard, PoisonError<Guard>>;

    pub(crate) struct RwLock<T>(spin::RwLock<T>);

    impl<T> RwLock<T> {
        pub const fn new(value: T) -> Self {
            Self(spin::RwLock::new(value))
        }

        pub fn read(&self) -> Locked<spin::RwLockReadGuard<'_, T>> {
            Ok(self.0.read())
        }

        pub fn write(&self) -> Locked<spin::RwLockWriteGuard<'_, T>> {
            Ok(self.0.write())
        }
    }
}

/// Serves a thread-local `Cell<Option<_>>` that is only a cache with a [`PerThread`].
macro_rules! cache_per_thread {
    ($(#[$doc:meta])* static $name:ident: $cell:ty = $empty:expr;) => {
        $(#[$doc])*
        static $name: $crate::bare::PerThread<<$cell as $crate::bare::Cache>::Content> =
            $crate::bare::PerThread::new();
    };
}
pub(crate) use cache_per_thread as thread_local;

/// Names what a cache holds.
pub(crate) trait Cache {
    type Content;
}

impl<T> Cache for Cell<Option<T>> {
    type Content = T;
}

const SLOTS: usize = 251;

/// Slots among which a thread picks by the address of its stack. It never waits for one. Threads
/// that happen to share a slot may find it empty, or filled by the other.
pub struct PerThread<T>([Slot<T>; SLOTS]);

/// Each has a cache line to itself.
#[repr(align(64))]
struct Slot<T>(SpinMutex<Option<T>>);

impl<T> PerThread<T> {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self([const { Slot(SpinMutex::new(None)) }; SLOTS])
    }

    #[inline]
    pub fn take(&self) -> Option<T> {
        self.slot().try_lock()?.take()
    }

    #[inline]
    pub fn set(&self, value: Option<T>) {
        if let Some(mut slot) = self.slot().try_lock() {
            *slot = value;
        }
    }

    /// Stacks lie megabytes apart at even distances, which a prime number of slots spreads.
    #[inline]
    fn slot(&self) -> &SpinMutex<Option<T>> {
        let on_stack = 0u8;
        &self.0[((&raw const on_stack).addr() >> 20) % SLOTS].0
    }
}
