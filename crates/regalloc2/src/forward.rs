//! Implements the trait `Function` by way of a field.

/// Methods that pass their call on to the `Function` in a field. Without a list, they are those
/// that mention no value, which are the same in 0.14.
macro_rules! forward {
    ($field:ident) => {
        $crate::forward::forward! { $field:
            num_insts() -> usize;
            num_blocks() -> usize;
            entry_block() -> $crate::Block;
            block_insns(block: $crate::Block) -> $crate::InstRange;
            block_succs(block: $crate::Block) -> &[$crate::Block];
            block_preds(block: $crate::Block) -> &[$crate::Block];
            is_ret(insn: $crate::Inst) -> bool;
            is_branch(insn: $crate::Inst) -> bool;
            inst_clobbers(insn: $crate::Inst) -> $crate::PRegSet;
            spillslot_size(regclass: $crate::RegClass) -> usize;
            multi_spillslot_named_by_last_slot() -> bool;
            allow_multiple_vreg_defs() -> bool;
        }
    };
    ($field:ident: $($name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[inline]
        fn $name(&self $(, $arg: $type)*) -> $result {
            self.$field.$name($($arg),*)
        }
    )*};
}
pub(crate) use forward;
