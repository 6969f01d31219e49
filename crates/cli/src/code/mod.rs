//! Tells what each instruction of a problem is: its mnemonic, its callee and its whole text.
//!
//! Cranelift gives an allocator no text, and its `trace-log` feature would slow every compilation.
//! But it logs a function, an instruction per numbered line, when allocation fails. So the function
//! is lowered a second time for an allocator that refuses it, and the text is taken if both
//! lowerings have the same shape.

mod printed;
mod wasm;

pub use wasm::{BUILTIN, WasmReader, builtin_symbol};

use crate::{clif, socket};
use anyhow::{Context as _, Result, ensure};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{self, ExternalName, instructions::CallInfo};
use cranelift_codegen::isa::TargetIsa;
use regalloc2::{Function, Inst, Operand};
use std::collections::HashMap;
use tracera::lir::Problem;

/// In a [`Form`]'s text, this character and a number stand for the value of that operand.
pub const OPERAND: char = '§';

/// What instructions that differ only in their values have in common.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Form {
    /// As Cranelift prints it.
    pub mnemonic: String,
    /// The symbol of the function that it calls, if that is known.
    pub callee: Option<String>,
    /// The whole instruction, if it has more to say than its operands do.
    pub text: Option<String>,
}

/// The forms of a function's instructions.
#[derive(Default)]
pub struct Code {
    forms: Vec<Form>,
    by_inst: Vec<u32>,
}

impl Code {
    /// What `problem` itself calls its instructions.
    pub fn of_opcodes(problem: &Problem) -> Self {
        let form = |inst| Form {
            mnemonic: problem.opcode(inst).into(),
            ..Form::default()
        };
        (0..problem.num_insts()).map(Inst::new).map(form).collect()
    }

    /// The code of `problem`, which Cranelift made of `function`. Call it from a plug.
    pub fn of_clif(
        problem: &Problem,
        function: &ir::Function,
        isa: &dyn TargetIsa,
    ) -> Result<Self> {
        let function = &optimised(function.clone(), isa)?;
        Self::of_optimised(problem, function, isa, &|call| {
            Some(clif::callee_name(function, direct_callee(function, call)?))
        })
    }

    fn of_optimised(
        problem: &Problem,
        function: &ir::Function,
        isa: &dyn TargetIsa,
        callee: &dyn Fn(ir::Inst) -> Option<String>,
    ) -> Result<Self> {
        let graph = ControlFlowGraph::with_function(function);
        let dominators = DominatorTree::with_function(function, &graph);
        let refused = socket::refused(|| {
            let (scratch, plane) = (&mut Default::default(), &mut Default::default());
            _ = isa.compile_function(function, &dominators, scratch, false, plane);
        });
        let (text, again) = refused.context("Cranelift does not print it")?;
        ensure!(
            same_shape(problem, &again),
            "Cranelift lowers it differently the second time"
        );
        let code: Self = printed::forms(&text, &again, function, callee)
            .into_iter()
            .collect();
        ensure!(
            code.by_inst.len() == problem.num_insts(),
            "Cranelift's text lacks instructions"
        );
        Ok(code)
    }

    /// The form of `inst`.
    pub fn form(&self, inst: Inst) -> &Form {
        &self.forms[self.by_inst[inst.index()] as usize]
    }

    /// The symbols that the function calls.
    pub fn callees(&self) -> impl Iterator<Item = &str> {
        self.forms.iter().filter_map(|form| form.callee.as_deref())
    }

    /// The text of `inst` with its values filled in, if it has one.
    pub fn text(&self, problem: &Problem, inst: Inst) -> Option<String> {
        let mut pieces = self.form(inst).text.as_ref()?.split(OPERAND);
        let mut text = pieces.next()?.to_owned();
        for piece in pieces {
            let (operand, rest) = printed::leading_number(piece)?;
            text += &format!("{}{rest}", problem.inst_operands(inst).get(operand)?.vreg());
        }
        Some(text)
    }
}

impl FromIterator<Form> for Code {
    fn from_iter<I: IntoIterator<Item = Form>>(forms: I) -> Self {
        let (mut code, mut known) = (Self::default(), HashMap::new());
        for form in forms {
            code.by_inst
                .push(*known.entry(form).or_insert_with_key(|form| {
                    code.forms.push(form.clone());
                    code.forms.len() as u32 - 1
                }));
        }
        code
    }
}

fn optimised(function: ir::Function, isa: &dyn TargetIsa) -> Result<ir::Function> {
    let mut context = cranelift_codegen::Context::for_function(function);
    context.optimize(isa, &mut Default::default())?;
    Ok(context.func)
}

fn direct_callee(function: &ir::Function, call: ir::Inst) -> Option<&ExternalName> {
    let dfg = &function.dfg;
    match dfg.insts[call].analyze_call(&dfg.value_lists, &dfg.exception_tables) {
        CallInfo::Direct(callee, _) | CallInfo::DirectWithSig(callee, ..) => {
            Some(&dfg.ext_funcs[callee].name)
        }
        _ => None,
    }
}

/// Whether the two have the same instructions, whatever their values are called.
fn same_shape(a: &Problem, b: &Problem) -> bool {
    let shape = |operand: &Operand| (operand.kind(), operand.pos(), operand.constraint());
    a.num_insts() == b.num_insts()
        && (0..a.num_insts()).map(Inst::new).all(|inst| {
            let [ours, theirs] =
                [a, b].map(|problem| problem.inst_operands(inst).iter().map(shape));
            ours.eq(theirs) && a.opcode(inst) == b.opcode(inst)
        })
}
