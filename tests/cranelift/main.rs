//! tracera as Cranelift sees it, through the stand-in. Its state is process-wide, so the tests take turns.

#![cfg(feature = "cranelift")]

mod calls;
mod environment;
mod failures;
mod fixtures;
