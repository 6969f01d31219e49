//! Reads Cranelift's text of a lowered function.

use super::{Form, OPERAND};
use cranelift_codegen::ir::{self, LibCall};
use regalloc2::{Function, Inst, Operand};
use tracera::lir::Problem;

/// The calls of the targets that do not have the word in their mnemonic.
const OTHER_CALLS: [&str; 4] = ["bl", "blr", "brasl", "basr"];

/// How the targets write the jump that follows a conditional branch.
const JUMPS: [&str; 4] = ["j", "b", "jg", "jump"];

/// The form of each instruction in `text`. `problem` and `function` are the same code after and
/// before lowering, and `callee` names what a call of `function` calls.
pub fn forms(
    text: &str,
    problem: &Problem,
    function: &ir::Function,
    callee: &dyn Fn(ir::Inst) -> Option<String>,
) -> Vec<Form> {
    let mut forms = Vec::new();
    for block in text.split("\nBlock ").skip(1) {
        let first = forms.len();
        let lines = block.split("\n  Inst ").skip(1);
        let lines = lines.filter_map(|line| Some(line.lines().next()?.split_once(": ")?.1));
        let lines: Vec<_> = lines.collect();
        let insts = (first..problem.num_insts()).map(Inst::new);
        forms.extend(
            insts
                .zip(&lines)
                .map(|(inst, line)| form(line, problem.inst_operands(inst))),
        );

        let origin = block.split_once("(original IR block: block");
        let origin =
            origin.and_then(|(_, rest)| ir::Block::with_number(leading_number(rest)?.0 as u32));
        let calls = origin
            .into_iter()
            .flat_map(|block| function.layout.block_insts(block));
        let calls = calls.filter(|&inst| function.dfg.insts[inst].opcode().is_call());
        name_callees(&mut forms[first..], &lines, calls.map(callee).collect());
    }
    forms
}

/// Not every target prints a callee, so the calls of a block are paired in order with those before
/// lowering. Lowering adds calls to library routines, which it does print.
fn name_callees(forms: &mut [Form], lines: &[&str], mut callees: Vec<Option<String>>) {
    let is_call =
        |form: &Form| form.mnemonic.contains("call") || OTHER_CALLS.contains(&&*form.mnemonic);
    let count = forms.iter().filter(|form| is_call(form)).count();
    let mut position = 0;
    for (form, line) in forms.iter().zip(lines) {
        if callees.len() < count && position <= callees.len() {
            let routines = LibCall::all_libcalls().iter().map(ToString::to_string);
            if let Some(routine) = routines.into_iter().find(|routine| line.contains(routine)) {
                callees.insert(position, Some(routine));
            }
        }
        position += usize::from(is_call(form));
    }
    if callees.len() == count {
        for (form, callee) in forms.iter_mut().filter(|form| is_call(form)).zip(callees) {
            form.text.take_if(|_| callee.is_some());
            form.callee = callee;
        }
    }
}

fn form(line: &str, operands: &[Operand]) -> Form {
    let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
    // Some of x86-64's sequences are written as assignments.
    let operation = match line.split_once(" = ") {
        Some((_, operation)) if line.starts_with('%') => operation,
        _ => &line,
    };
    let words = if operation.starts_with("lock ") { 2 } else { 1 };
    let mnemonic = operation
        .split([' ', '#'])
        .take(words)
        .collect::<Vec<_>>()
        .join(" ");
    let text = with_operands(&with_blocks(&line), operands);
    let is_known = |word: &str| {
        word.is_empty()
            || word == mnemonic
            || word.starts_with(OPERAND)
            || word.starts_with("block")
            || JUMPS.contains(&word)
    };
    let has_more =
        !matches!(&*mnemonic, "args" | "rets") && !text.split([' ', ',', ';']).all(is_known);
    Form {
        text: has_more.then_some(text),
        mnemonic,
        callee: None,
    }
}

/// `line` with blocks named as in a listing. Cranelift writes `label3` or `MachLabel(3)`.
fn with_blocks(line: &str) -> String {
    let mut line = line.to_owned();
    for (open, close) in [("label", ""), ("MachLabel(", ")")] {
        let mut pieces = line.split(open);
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let block = leading_number(piece);
            match block.and_then(|(block, rest)| Some((block, rest.strip_prefix(close)?))) {
                Some((block, rest)) => text += &format!("block{block}{rest}"),
                None => text += &format!("{open}{piece}"),
            }
        }
        line = text;
    }
    line
}

/// `line` with each value replaced by the number of its operand.
fn with_operands(line: &str, operands: &[Operand]) -> String {
    let line = line.replace("%v", "v");
    let mut pieces = line.split('v');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let operand = leading_number(piece).and_then(|(value, rest)| {
            let is_it = |operand: &Operand| operand.vreg().vreg() == value;
            Some((operands.iter().position(is_it)?, rest))
        });
        match operand.filter(|_| !text.ends_with(char::is_alphanumeric)) {
            Some((index, rest)) => text += &format!("{OPERAND}{index}{rest}"),
            None => text += &format!("v{piece}"),
        }
    }
    text
}

/// The number that `text` starts with, and what follows it.
pub fn leading_number(text: &str) -> Option<(usize, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}
