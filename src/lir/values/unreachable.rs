//! The values of unreachable code.

use super::{ValueInfo, Values};
use crate::cfg::Cfg;
use crate::error::Error;
use crate::lir::flat::Flat;
use crate::lir::op::Value;
use crate::table::Buffer;

impl Values {
    /// Gives each unreachable instruction private copies of its values. It never runs, so its
    /// places need only meet its own constraints.
    #[cold]
    pub(super) fn number_unreachable(&mut self, code: &mut Flat, cfg: &Cfg) -> Result<(), Error> {
        for block in cfg.unreachable() {
            self.define_params(code, block)?;
            for i in code.blocks[block].ops.range() {
                if !code.ops[i].is_use() {
                    self.number_def(code, block, i as u32)?;
                }
            }
        }
        self.copies.refill(self.info.len(), Value::NOTHING);
        for block in cfg.unreachable() {
            self.pass_args(code, cfg, block, 0.0)?;
            for inst in code.blocks[block].insts.range() {
                let (ops, first_copy) = (code.inst_ops(inst as u32), Value(self.len() as u32));
                for i in ops.range() {
                    let mut op = code.ops[i];
                    if op.is_use()
                        && let Some(value) = self.number_use(code, cfg, block, i as u32)?
                    {
                        if self.copies[value] < first_copy {
                            self.copies[value] = Value(self.info.len() as u32);
                            let copy = ValueInfo::new(
                                self.info[value].vreg() as u32,
                                op.class() as u32,
                                block,
                                ops.start,
                            );
                            self.info.add(copy);
                        }
                        op.value = self.copies[value];
                    } else if code.ops[i].is_inert() {
                        continue;
                    }
                    op.set_kill(true);
                    code.ops[i] = op;
                    self.info[op.value].last_op = ops.last();
                    self.classes[op.class()] = true;
                }
            }
        }
        Ok(())
    }
}
