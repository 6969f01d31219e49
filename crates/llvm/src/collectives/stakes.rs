//! Finds, for each function and each branch, who has a collective in it or under it.

use cranelift_entity::SecondaryMap;

use super::control::Control;
use super::evaluate::{Step, Values};
use super::flow::Flow;
use super::groups::Audience;
use super::program::{Block, Function, Program};
use super::spread::Spread;

#[derive(Default)]
pub struct Stakes {
    pub function: SecondaryMap<Function, Audience>,
    pub branch: SecondaryMap<Block, Audience>,
}

impl Stakes {
    pub fn new(
        program: &Program,
        flow: &Flow,
        control: &Control,
        values: &Values,
        spread: &Spread,
    ) -> Self {
        let mut this = Self::default();
        let of_block = |this: &Self, block: Block| {
            let audiences = values.steps[block].iter().map(|step| match *step {
                Step::Collective { site, comm, .. } => {
                    spread.audience(program, &values.terms, site, comm)
                }
                Step::Call { callee, .. } => this.function[callee],
            });
            audiences
                .filter(|audience| audience.groups != 0)
                .fold(Audience::default(), Audience::union)
        };
        for members in &flow.bottom_up {
            let blocks = members
                .iter()
                .flat_map(|&member| program.functions[member].blocks());
            let all = blocks.fold(Audience::default(), |all, block| {
                all.union(of_block(&this, block))
            });
            members
                .iter()
                .for_each(|&member| this.function[member] = all);
        }
        let all = program
            .blocks
            .keys()
            .map(|block| (block, of_block(&this, block)));
        let mut work: Vec<_> = all.filter(|entry| entry.1.groups != 0).collect();
        while let Some((block, audience)) = work.pop() {
            for &branch in control.deciders(block) {
                let wider = this.branch[branch].union(audience);
                if std::mem::replace(&mut this.branch[branch], wider) != wider {
                    work.push((branch, audience));
                }
            }
        }
        this
    }
}
