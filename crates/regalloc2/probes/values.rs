//! Prints what can be seen of regalloc2's values. The stand-in must print what the original does.

use regalloc2::OperandConstraint::*;
use regalloc2::serialize::SerializableFunction;
use regalloc2::*;

/// One block that defines a value with a very large number, and returns it.
struct Tiny {
    operands: [[Operand; 1]; 2],
}

const LARGE: VReg = VReg::new(3_000_000, RegClass::Int);

#[rustfmt::skip]
impl Function for Tiny {
    fn num_insts(&self) -> usize { 2 }
    fn num_blocks(&self) -> usize { 1 }
    fn entry_block(&self) -> Block { Block(0) }
    fn block_insns(&self, _: Block) -> InstRange { InstRange::new(Inst(0), Inst(2)) }
    fn block_succs(&self, _: Block) -> &[Block] { &[] }
    fn block_preds(&self, _: Block) -> &[Block] { &[] }
    fn block_params(&self, _: Block) -> &[VReg] { &[] }
    fn is_ret(&self, inst: Inst) -> bool { inst == Inst(1) }
    fn is_branch(&self, _: Inst) -> bool { false }
    fn branch_blockparams(&self, _: Block, _: Inst, _: usize) -> &[VReg] { &[] }
    fn inst_operands(&self, inst: Inst) -> &[Operand] { &self.operands[inst.index()] }
    fn inst_clobbers(&self, _: Inst) -> PRegSet { PRegSet::empty() }
    fn num_vregs(&self) -> usize { LARGE.vreg() + 1 }
    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] { &[(LARGE, Inst(1), Inst(2), 7)] }
    fn spillslot_size(&self, _: RegClass) -> usize { 1 }
    fn is_block_cold(&self, _: Block) -> bool { true }
}

fn show(op: Operand) {
    let (bits, json) = (op.bits(), serde_json::to_string(&op).unwrap());
    assert_eq!(Operand::from_bits(bits), op);
    let parts = (op.vreg(), op.class(), op.constraint(), op.kind(), op.pos());
    let echo = op.as_fixed_nonallocatable();
    println!("{op} {op:?} {bits:x} {json} {parts:?} {echo:?}");
}

fn operands() {
    println!("{} {} {:?}", VReg::MAX, VReg::MAX_BITS, VReg::invalid());
    for class in [RegClass::Int, RegClass::Float, RegClass::Vector] {
        let preg = PReg::new(45, class);
        show(Operand::fixed_nonallocatable(preg));
        for number in [0, 1 << 21, VReg::MAX - 1] {
            let v = VReg::new(number, class);
            println!("{v} {v:?} {}", VReg::from(v.bits() as u32).bits());
            for constraint in [
                Any,
                Reg,
                Stack,
                FixedReg(preg),
                Reuse(31),
                Limit(1),
                Limit(64),
            ] {
                for kind in [OperandKind::Def, OperandKind::Use] {
                    for pos in [OperandPos::Early, OperandPos::Late] {
                        show(Operand::new(v, constraint, kind, pos));
                    }
                }
            }
            let shorthands = [
                Operand::reg_use(v),
                Operand::reg_use_at_end(v),
                Operand::reg_def(v),
                Operand::reg_def_at_start(v),
                Operand::reg_temp(v),
                Operand::reg_reuse_def(v, 3),
                Operand::reg_fixed_use(v, preg),
                Operand::reg_fixed_def(v, preg),
                Operand::reg_fixed_use_at_end(v, preg),
                Operand::reg_fixed_def_at_start(v, preg),
                Operand::any_use(v),
                Operand::any_def(v),
            ];
            shorthands.into_iter().for_each(show);
        }
    }
}

fn functions() {
    let env = fuzzing::func::machine_env();
    let [first, second] = [0, 1].map(|number| PReg::new(number, RegClass::Int));
    let def = Operand::reg_fixed_def(LARGE, first);
    let mut tiny = Tiny {
        operands: [[def], [Operand::reg_fixed_use(LARGE, second)]],
    };
    let json = serde_json::to_string(&SerializableFunction::new(&tiny, env.clone())).unwrap();
    let copy: SerializableFunction = serde_json::from_str(&json).unwrap();
    println!("{json} {}", copy.is_block_cold(Block(0)));

    let mut options = RegallocOptions {
        validate_ssa: true,
        ..Default::default()
    };
    for algorithm in [Algorithm::Ion, Algorithm::Fastalloc] {
        options.algorithm = algorithm;
        let output = run(&copy, &env, &options).unwrap();
        let mut checker = checker::Checker::new(&copy, &env);
        checker.prepare(&output);
        let code: Vec<_> = output.block_insts_and_edits(&copy, Block(0)).collect();
        let (allocs, labels) = (&output.allocs, &output.debug_locations);
        println!("{allocs:?} {code:?} {labels:?} {:?}", checker.run());
        println!("{}", output.stats.splits_cold);
    }
    tiny.operands[1] = [def];
    println!("{}", run(&tiny, &env, &options).unwrap_err());
}

fn index_sets() {
    let (mut set, mut other) = (indexset::IndexSet::new(), indexset::IndexSet::new());
    for (index, member) in [(3, true), (70, true), (3, false), (9000, true)] {
        other.set(index, member);
    }
    let changed = [set.union_with(&other), set.union_with(&other)];
    println!("{set:?} {changed:?} {} {}", set.get(3), set.get(70));
    other.assign(&indexset::IndexSet::new());
    println!("{}", other.iter().count());
}

fn main() {
    operands();
    functions();
    index_sets();
}
