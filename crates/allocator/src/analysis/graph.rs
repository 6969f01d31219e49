//! What has been read of a function.

use super::cfg::Cfg;
use super::code::Code;
use crate::lir::blocks::Blocks;

#[derive(Clone, Copy)]
pub(crate) struct Graph<'a> {
    pub blocks: &'a Blocks,
    pub cfg: &'a Cfg,
    pub code: &'a Code,
}
