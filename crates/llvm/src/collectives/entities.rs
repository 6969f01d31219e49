//! The typed indices of the analysis.

use cranelift_entity::entity_impl;

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $letter:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name, $letter);
    )*};
}

entities! {
    /// A function with a body.
    Function "f";
    /// A basic block.
    Block "b";
    /// An SSA variable.
    Var "v";
    /// A global, a function's code, or all the memory from one allocating instruction.
    Object "o";
    /// A run of bytes in an object that is always read and written as one.
    Cell "c";
    /// A value in the graph of `Terms`.
    Node "n";
}
