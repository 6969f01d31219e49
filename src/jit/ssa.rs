//! Turns mutable variables into values that are defined once.
//!
//! Each read looks back for the write that it sees. Where the paths into a block may disagree, the
//! block gets a parameter, whose arguments are found in the same way. So only parameters that are
//! read exist, and those with one distinct argument are then dissolved.

use super::draft::{Action, Draft};
use super::graph::Graph;
use super::history::{Found, History, Point};
use super::variable::{Type, Variable};
use alloc::string::String;
use alloc::{format, vec, vec::Vec};
use core::ops::Range;
use hashbrown::HashMap;

/// An index of [`Ssa::values`].
pub(super) type Id = usize;

/// Dissolving one parameter can expose another. One that is left costs a move at most.
const MOST_SWEEPS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Result,
    Constant(u64),
    Parameter,
    /// Another name for that value.
    Same(Id),
    /// A copy of the variable with this index, which nothing has read yet.
    Copy(usize),
}

pub(super) struct Parameter {
    pub rank: u32,
    pub value: Id,
    /// In [`Ssa::arguments`], one for each of [`Graph::preds`].
    pub arguments: Range<usize>,
}

/// No `Id` in `operands` or `arguments` is a mere name for another.
#[derive(Default)]
pub(super) struct Ssa {
    /// The first ones are those of the writes, by time.
    pub values: Vec<(Type, Origin)>,
    /// By operand of the draft. It means nothing for copies, for pinned variables and in unreachable blocks.
    pub operands: Vec<Id>,
    pub parameters: Vec<Parameter>,
    pub arguments: Vec<Id>,
}

/// A variable's value is wanted at a point.
struct Question {
    variable: usize,
    at: Point,
    answer: Answer,
}

/// Where the value goes.
enum Answer {
    Operand(usize),
    Argument(usize),
    Copy(Id),
}

/// The operands that read, by their indices in the draft.
#[derive(Default)]
struct Reads {
    searched: Vec<(usize, Point)>,
    /// Each with an earlier operand that has the same value.
    repeated: Vec<(u32, u32)>,
}

struct Search<'a> {
    ssa: Ssa,
    graph: &'a Graph,
    variables: &'a [Variable],
    history: History<'a>,
    /// The parameter of each block and variable that has one.
    heads: HashMap<(u32, usize), Id>,
    open: Vec<Question>,
}

impl Ssa {
    pub fn new<I>(draft: &Draft<I>, graph: &Graph) -> Result<Self, String> {
        let mut search = Search {
            ssa: Self::default(),
            graph,
            variables: &draft.variables,
            history: History::new(graph),
            heads: HashMap::new(),
            open: Vec::new(),
        };
        search.ssa.operands = vec![0; draft.operands.len()];
        let mut reads = search.record(draft)?;
        for &(index, at) in &reads.searched {
            let (variable, block) = (
                draft.operands[index].variable.index(),
                graph.blocks[at.rank as usize],
            );
            search.open.push(Question {
                variable,
                at,
                answer: Answer::Operand(index),
            });
            (search.answer_all()).map_err(|why| format!("block{}: {why}", block.0))?;
        }
        for (index, earlier) in reads.repeated.drain(..) {
            search.ssa.operands[index as usize] = search.ssa.operands[earlier as usize];
        }
        let mut ssa = search.ssa;
        ssa.dissolve_parameters();
        for index in 0..ssa.operands.len() {
            ssa.operands[index] = ssa.resolve(ssa.operands[index]);
        }
        for index in 0..ssa.arguments.len() {
            ssa.arguments[index] = ssa.resolve(ssa.arguments[index]);
        }
        Ok(ssa)
    }

    pub fn constant(&self, value: Id) -> Option<u64> {
        match self.values[value].1 {
            Origin::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// The value that `name` stands for.
    fn resolve(&mut self, mut name: Id) -> Id {
        let mut value = name;
        while let Some(&(_, Origin::Same(next))) = self.values.get(value) {
            value = next;
        }
        while let Some((_, Origin::Same(next))) = self.values.get_mut(name) {
            name = core::mem::replace(next, value);
        }
        value
    }

    fn dissolve_parameters(&mut self) {
        let mut parameters = core::mem::take(&mut self.parameters);
        parameters.sort_by_key(|parameter| parameter.rank);
        for _ in 0..MOST_SWEEPS {
            let before = parameters.len();
            parameters.retain(|parameter| !self.dissolve(parameter));
            if parameters.len() == before {
                break;
            }
            // Outer loops wait for inner ones, and later blocks for earlier ones.
            parameters.reverse();
        }
        parameters.sort_by_key(|parameter| parameter.value);
        self.parameters = parameters;
    }

    fn dissolve(&mut self, parameter: &Parameter) -> bool {
        let mut only = None;
        for index in parameter.arguments.clone() {
            let argument = self.resolve(self.arguments[index]);
            if argument != parameter.value && *only.get_or_insert(argument) != argument {
                return false;
            }
        }
        let only = only.expect("a path from the entry brings some other value");
        self.values[parameter.value].1 = Origin::Same(only);
        true
    }
}

impl Search<'_> {
    /// Gives each write a value, and returns the reads.
    fn record<I>(&mut self, draft: &Draft<I>) -> Result<Reads, String> {
        let mut reads = Reads::default();
        // By variable: the rank and the operand at which its value was last known.
        let mut known: Vec<Option<(u32, u32)>> = vec![None; draft.variables.len()];
        // The first of a run of ranks in which each block is the only way into the next.
        let mut run = 0;
        for (rank, block) in (0..).zip(&self.graph.blocks) {
            if !matches!(self.graph.preds(rank), [(pred, _)] if pred + 1 == rank) {
                run = rank;
            }
            for inst in &draft.insts[draft.blocks[block.index()].insts.clone()] {
                let at = self.history.now();
                let operands = &draft.operands[inst.operands.clone()];
                let origin = match inst.action {
                    Action::Constant(bits) => Origin::Constant(bits),
                    Action::Copy => Origin::Copy(operands[1].variable.index()),
                    _ => Origin::Result,
                };
                let operands = inst
                    .operands
                    .clone()
                    .zip(operands)
                    .filter(|it| it.1.variable.pinned.is_none());
                for (index, read) in operands
                    .clone()
                    .filter(|it| !it.1.is_write() && origin == Origin::Result)
                {
                    match &mut known[read.variable.index()] {
                        Some((since, earlier)) if *since >= run => {
                            reads.repeated.push((index as u32, *earlier))
                        }
                        unknown => {
                            *unknown = Some((rank, index as u32));
                            reads.searched.push((index, at));
                        }
                    }
                }
                for (index, write) in operands.filter(|it| it.1.is_write()) {
                    let variable = write.variable;
                    let last = self.history.writes(variable.index()).last();
                    if last.is_some_and(|last| last.time >= at.time) {
                        let why = "is written twice by one instruction";
                        return Err(format!("block{}: {variable} {why}", block.0));
                    }
                    self.history.write(variable.index());
                    self.ssa.operands[index] = self.ssa.values.len();
                    self.ssa.values.push((variable.ty, origin));
                    // A copy's source is sought only once a search has found the copy.
                    known[variable.index()] =
                        (!matches!(origin, Origin::Copy(_))).then_some((rank, index as u32));
                }
            }
            self.history.end_block();
        }
        Ok(reads)
    }

    fn answer_all(&mut self) -> Result<(), String> {
        while let Some(question) = self.open.pop() {
            let value = match self.history.search(&[question.variable], question.at, 0) {
                Found::Write(at) => self.written(at),
                Found::Head(0) => return Err(self.unset(question.variable)),
                Found::Head(rank) => self.parameter(rank, question.variable),
            };
            match question.answer {
                Answer::Operand(index) => self.ssa.operands[index] = value,
                Answer::Argument(index) => self.ssa.arguments[index] = value,
                Answer::Copy(copy) => self.ssa.values[copy].1 = Origin::Same(value),
            }
        }
        Ok(())
    }

    fn written(&mut self, at: Point) -> Id {
        let value = at.time as Id;
        let origin = &mut self.ssa.values[value].1;
        if let Origin::Copy(variable) = *origin {
            // It is asked about once, and the answer replaces this.
            *origin = Origin::Result;
            self.open.push(Question {
                variable,
                at,
                answer: Answer::Copy(value),
            });
        }
        value
    }

    fn parameter(&mut self, rank: u32, variable: usize) -> Id {
        *self.heads.entry((rank, variable)).or_insert_with(|| {
            let (value, first) = (self.ssa.values.len(), self.ssa.arguments.len());
            self.ssa
                .values
                .push((self.variables[variable].ty, Origin::Parameter));
            for &(pred, _) in self.graph.preds(rank) {
                self.open.push(Question {
                    variable,
                    at: self.history.end_of(pred),
                    answer: Answer::Argument(self.ssa.arguments.len()),
                });
                self.ssa.arguments.push(value);
            }
            self.ssa.parameters.push(Parameter {
                rank,
                value,
                arguments: first..self.ssa.arguments.len(),
            });
            value
        })
    }

    fn unset(&self, index: usize) -> String {
        let variable = self.variables[index];
        match self.history.writes(index) {
            [] => format!("{variable} is needed here, but is never set"),
            _ => format!("{variable} is needed here, but is not set on every path from the entry"),
        }
    }
}
