//! What each stage of the analysis has found, as text.
//!
//! Entities print as a letter and a number: function, block, variable, object, cell and node. A set
//! of groups prints as `team`, `world`, and the numbers of other groups and of handles.

use std::fmt::Write;
use std::str::FromStr;

use super::cells::Cells;
use super::control::Control;
use super::evaluate::{Step, Values};
use super::flow::Flow;
use super::groups::{Groups, HANDLES, each_bit};
use super::handles::Misuse;
use super::limits::Cuts;
use super::memory::Memory;
use super::pair::Fault;
use super::pointers::Pointers;
use super::program::*;
use super::spread::Spread;
use super::stakes::Stakes;
use crate::suggest;

macro_rules! stages {
    ($($stage:ident $name:literal,)*) => {
        /// The stages, in the order in which they run.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Stage { $($stage,)* }

        impl Stage {
            pub const ALL: &[Self] = &[$(Self::$stage,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$stage => $name,)* }
            }
        }
    };
}

stages! {
    Lower "lower",
    Inline "inline",
    Pointers "pointers",
    Flow "flow",
    Cells "cells",
    Memory "memory",
    Values "values",
    Control "control",
    Groups "groups",
    Spread "spread",
    Stakes "stakes",
    Faults "faults",
    Handles "handles",
    Limits "limits",
}

impl FromStr for Stage {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL
            .iter()
            .find(|stage| stage.name().eq_ignore_ascii_case(name.trim()));
        let names = || {
            Self::ALL
                .iter()
                .map(|stage| stage.name())
                .collect::<Vec<_>>()
        };
        found
            .copied()
            .ok_or_else(|| suggest::unknown("stage", name, &names()))
    }
}

/// Collects the dumps that were asked for.
#[derive(Default)]
pub struct Dumps<'a> {
    pub wanted: &'a [Stage],
    pub text: String,
}

impl Dumps<'_> {
    pub fn add(&mut self, stage: Stage, lines: impl FnOnce() -> Vec<String>) {
        if self.wanted.contains(&stage) {
            let _ = writeln!(self.text, "; {}\n{}", stage.name(), lines().join("\n"));
        }
    }
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(" ")
}

fn set(groups: Groups) -> String {
    let name = |bit: usize| match bit {
        0 => "team".to_owned(),
        1 => "world".to_owned(),
        _ if HANDLES >> bit & 1 == 0 => format!("g{}", bit - 2),
        _ => format!("h{}", bit as u32 - HANDLES.trailing_zeros()),
    };
    match groups.count_zeros() < Groups::BITS / 2 {
        true => format!("all but [{}]", list(each_bit(!groups).map(name))),
        false => format!("[{}]", list(each_bit(groups).map(name))),
    }
}

fn operand(operand: &Operand) -> String {
    match operand {
        Operand::Var(var) => var.to_string(),
        Operand::Int(value) => value.to_string(),
        Operand::Address(object, offset) => format!("{object}+{offset}"),
        Operand::Constant(number) => format!("const{number}"),
    }
}

fn operands(all: &[Operand]) -> String {
    list(all.iter().map(operand))
}

fn access(address: &Operand, extent: &Extent) -> String {
    match extent {
        Extent::Bytes(count) => format!("{}[{}]", operand(address), operand(count)),
        Extent::Elements(count, datatype) => format!(
            "{}[{} of {}]",
            operand(address),
            operand(count),
            operand(datatype)
        ),
        Extent::Pointee => format!("{}[..]", operand(address)),
    }
}

fn site(program: &Program, site: usize) -> String {
    format!(
        "{} at {}",
        program.sites[site].name, program.sites[site].place
    )
}

fn branch(program: &Program, block: Block) -> String {
    program.switch(block).map_or(block.to_string(), |switch| {
        format!("{block} at {}", switch.place)
    })
}

fn inst(program: &Program, inst: &Inst) -> String {
    match inst {
        Inst::Compute { to, op, args, .. } => format!("{to} = {op:?} {}", operands(args)),
        Inst::Offset {
            to,
            base,
            bytes,
            indices,
        } => format!("{to} = {} + {bytes} {}", operand(base), operands(indices)),
        Inst::Allocate { to, object } => format!("{to} = allocate {object}"),
        Inst::Load {
            to,
            address,
            extent,
            ..
        } => format!("{to} = load {}", access(address, extent)),
        Inst::Store {
            address,
            extent,
            value,
            write,
        } => format!(
            "{write:?} store {} = {}",
            access(address, extent),
            operand(value)
        ),
        Inst::Copy {
            target,
            source,
            extent,
        } => format!("copy {} = {}", access(target, extent), operand(source)),
        Inst::Collective {
            site: index,
            comm,
            output,
            ..
        } => format!("{output} = {} on {}", site(program, *index), operand(comm)),
        Inst::Call(call) => {
            let callee = program
                .function_at(call.callee)
                .map_or(operand(&call.callee), |function| function.to_string());
            format!("{} = call {callee} {}", call.result, operands(&call.args))
        }
    }
}

fn end(end: &End) -> String {
    match end {
        End::Jump(to, args) => format!("jump {to} {}", operands(args)),
        End::Switch(switch) => {
            let cases = list(
                switch
                    .cases
                    .iter()
                    .map(|(label, to)| format!("{label}:{to}")),
            );
            format!(
                "switch {} {cases} else {} at {}",
                operand(&switch.value),
                switch.default,
                switch.place
            )
        }
        End::Return(value, _) => format!("return {}", operand(value)),
        End::Exit(status) => format!("exit {}", operand(status)),
        End::Throw => "throw".into(),
        End::Unreachable => "unreachable".into(),
    }
}

pub fn program(program: &Program) -> Vec<String> {
    let mut lines = Vec::new();
    for (function, data) in program
        .functions
        .iter()
        .filter(|(_, data)| !data.blocks.is_empty())
    {
        let name = |block: Block| program.sources[program.blocks[block].source].name();
        lines.push(format!(
            "{function} {}{}",
            name(data.entry()),
            if data.is_root { ", a root" } else { "" }
        ));
        for block in data.blocks() {
            let data = &program.blocks[block];
            lines.push(format!(
                "  {block}({}) in {}",
                list(&data.params),
                name(block)
            ));
            let body = data
                .insts
                .iter()
                .map(|one| inst(program, one))
                .chain([end(&data.end)]);
            lines.extend(body.map(|line| format!("    {}", line.trim_end())));
        }
    }
    lines
}

pub fn pointers(program: &Program, pointers: &Pointers) -> Vec<String> {
    let line = |var: Var| {
        let targets = pointers.of(Operand::Var(var));
        let names = targets.iter().map(|to| {
            format!(
                "{}+{}{}",
                to.object,
                to.start,
                if to.end.is_some() { ".." } else { "" }
            )
        });
        (!targets.is_empty()).then(|| format!("{var} -> {}", list(names)))
    };
    program.vars.keys().filter_map(line).collect()
}

pub fn flow(flow: &Flow) -> Vec<String> {
    let line = |&block: &Block| {
        let marks = [
            (flow.heads_loop(block), ", heads a loop"),
            (!flow.survives[block], ", can only end the job"),
        ];
        let marks: String = marks
            .iter()
            .filter(|mark| mark.0)
            .map(|mark| mark.1)
            .collect();
        format!(
            "{block} from [{}] under [{}]{marks}",
            list(&flow.predecessors[block]),
            list(flow.dominators.parent[block])
        )
    };
    flow.dominators.order.iter().map(line).collect()
}

pub fn cells(cells: &Cells<'_>) -> Vec<String> {
    cells
        .all
        .iter()
        .map(|(cell, data)| format!("{cell} = {} {:?}", data.object, data.bytes))
        .collect()
}

pub fn memory(memory: &Memory) -> Vec<String> {
    let usages = memory
        .usage
        .iter()
        .filter(|(_, usage)| usage.matters())
        .map(|(cell, usage)| {
            let marks = [
                (usage.is_loose, " loose"),
                (usage.is_agreed, " agreed"),
                (usage.is_exposed, " exposed"),
            ];
            format!(
                "{cell} matters{}",
                marks
                    .iter()
                    .filter(|mark| mark.0)
                    .map(|mark| mark.1)
                    .collect::<String>()
            )
        });
    let passed = memory.passed.iter().filter(|entry| !entry.1.is_empty());
    let passed = passed.map(|(function, cells)| {
        format!(
            "{function} takes {}",
            list(cells.iter().map(|entry| entry.0))
        )
    });
    let merges = memory.merges.iter().filter(|entry| !entry.1.is_empty());
    usages
        .chain(passed)
        .chain(merges.map(|(block, cells)| format!("{block} merges {}", list(cells))))
        .collect()
}

fn node(values: &Values, node: Node) -> String {
    let term = &values.terms[node];
    format!("{node} = {:?} {}", term.op, list(&term.args))
        .trim_end()
        .to_owned()
}

pub fn values(program: &Program, values: &Values) -> Vec<String> {
    let mut lines: Vec<_> = values
        .terms
        .iter()
        .map(|entry| node(values, entry.0))
        .collect();
    for block in program.blocks.keys() {
        lines.extend(values.steps[block].iter().map(|step| match *step {
            Step::Collective {
                site: index, comm, ..
            } => format!("{block} calls {} on {comm}", site(program, index)),
            Step::Call { callee, .. } => format!("{block} calls {callee}"),
        }));
        lines.extend(
            values.tests[block].map(|test| format!("{} tests {test}", branch(program, block))),
        );
    }
    lines
}

pub fn control(program: &Program, control: &Control) -> Vec<String> {
    let branches = control
        .dependents
        .iter()
        .filter(|entry| !entry.1.is_empty());
    let line = |(block, under)| {
        format!(
            "{} decides [{}] until [{}]",
            branch(program, block),
            list(under),
            list(control.meeting(block))
        )
    };
    branches.map(line).collect()
}

pub fn groups(values: &Values, spread: &Spread) -> Vec<String> {
    let comms = &spread.comms;
    let nodes = values
        .terms
        .iter()
        .map(|entry| entry.0)
        .filter(|&comm| comms.known_groups(comm) != 0);
    nodes
        .map(|comm| {
            format!(
                "{} holds {}",
                node(values, comm),
                set(comms.known_groups(comm) | comms.handles(comm))
            )
        })
        .collect()
}

pub fn spread(program: &Program, values: &Values, spread: &Spread) -> Vec<String> {
    let nodes = values
        .terms
        .iter()
        .map(|entry| entry.0)
        .filter(|&value| spread.varies(value) != 0);
    nodes
        .map(|value| {
            let chooser = spread
                .choosers
                .get(&value)
                .map(|&block| format!(", by {}", branch(program, block)));
            format!(
                "{} varies in {}{}",
                node(values, value),
                set(spread.varies(value)),
                chooser.unwrap_or_default()
            )
        })
        .collect()
}

pub fn stakes(program: &Program, stakes: &Stakes) -> Vec<String> {
    let branches = stakes.branch.iter().filter(|entry| entry.1.groups != 0);
    branches
        .map(|(block, audience)| {
            format!(
                "{} steers {}",
                branch(program, block),
                set(audience.groups | audience.handles)
            )
        })
        .collect()
}

pub fn faults(program: &Program, values: &Values, faults: &[Fault]) -> Vec<String> {
    let line = |fault: &Fault| {
        format!(
            "{} on {} divides {}",
            branch(program, fault.branch),
            list(values.tests[fault.branch]),
            set(fault.groups & !HANDLES)
        )
    };
    faults.iter().map(line).collect()
}

pub fn misuses(program: &Program, misuses: &[Misuse]) -> Vec<String> {
    misuses
        .iter()
        .map(|misuse| {
            format!(
                "{}: {:?} [{}]",
                site(program, misuse.site),
                misuse.problem,
                list(misuse.conditions.iter().map(|condition| &condition.0))
            )
        })
        .collect()
}

pub fn limits(program: &Program, cuts: &Cuts) -> Vec<String> {
    let name = |&function: &Function| program.sources[function].name();
    cuts.0
        .iter()
        .map(|(limit, functions)| format!("{limit:?}: {}", list(functions.iter().map(name))))
        .collect()
}
