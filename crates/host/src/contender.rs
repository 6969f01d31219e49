//! The allocators that can be put into Cranelift's socket.

use crate::socket;
use regalloc2::Algorithm;
use regalloc2::socket::Plug;
use std::fmt;
use std::sync::Arc;
use tracera::cranelift::with_allocator;
use tracera::{Allocator, Options};

/// An allocator with its settings.
#[derive(Clone, Debug, PartialEq)]
pub enum Contender {
    /// tracera.
    Trace(Options),
    /// regalloc2's backtracking allocator.
    Ion,
    /// regalloc2's single-pass allocator.
    Fastalloc,
}

impl Contender {
    /// The plug that allocates this way. tracera's is the one that embedders install.
    pub fn plug(&self) -> Plug {
        let algorithm = match self {
            Self::Trace(options) => {
                return socket::plug_of(|| tracera::cranelift::install(options.clone()));
            }
            Self::Ion => Algorithm::Ion,
            Self::Fastalloc => Algorithm::Fastalloc,
        };
        Arc::new(move |request| (request.builtin)(algorithm, request.output))
    }

    /// The same plug, followed by tracera's checker if `check` is set. A second try then fails too.
    pub fn plug_with_check(&self, check: bool) -> Plug {
        if !check {
            return self.plug();
        }
        let is_ours = matches!(self, Self::Trace(_));
        socket::checked(socket::after(self.plug(), move |_| {
            if is_ours && let Err(error) = with_allocator(|allocator| expect_first_try(allocator)) {
                socket::fail(format!("{error:#}"));
            }
        }))
    }
}

/// Fails if the last function of `allocator` needed a second try.
pub fn expect_first_try(allocator: &Allocator) -> anyhow::Result<()> {
    match allocator.second_try() {
        Some(cause) => anyhow::bail!("the function needs a second try: {cause}"),
        None => Ok(()),
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Trace(_) => "tracera",
            Self::Ion => "Ion",
            Self::Fastalloc => "Fastalloc",
        })
    }
}
