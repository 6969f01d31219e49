//! Loops that carry many values through a long body: values times blocks is quadratic in each.

use super::writer::Writer;
use tracera::lir::Problem;
use tracera::regalloc2::{Block, VReg};
use tracera::target::Target;

#[derive(Clone, Copy, Debug)]
enum Body {
    /// Each test may leave the loop, and one half way may go round again.
    Breaks,
    /// Each test may go round again, by way of one block.
    Continues,
    /// A switch in which each case falls into the next.
    FallThrough,
    /// Each test may leave for its own place in a chain of clean-up code.
    CleanUp,
    /// Each step may go back by one, and there is a way in at both ends.
    Irreducible,
    Conditions,
    InnerLoops,
    NestedConditions,
}

/// What becomes of the values on the way round.
#[derive(Clone, Copy, Debug)]
enum Change {
    /// They are no parameters.
    None,
    /// Each is passed to its neighbour.
    Rotated,
    /// Each is computed anew at the end of the body.
    AtEnd,
    /// Each is computed anew somewhere in the body, or else read there.
    Throughout,
}

#[derive(Clone, Copy, Debug)]
pub struct Carry(Body, Change);

impl Carry {
    pub fn all() -> impl Iterator<Item = Self> {
        use {Body::*, Change::*};
        let bodies = [
            Breaks,
            Continues,
            FallThrough,
            CleanUp,
            Irreducible,
            Conditions,
            InnerLoops,
            NestedConditions,
        ];
        let changes = [None, Rotated, AtEnd, Throughout];
        bodies
            .into_iter()
            .flat_map(move |body| changes.map(|change| Self(body, change)))
    }

    /// A function of about `insts` instructions.
    pub fn problem(&self, target: Target, insts: usize) -> Problem {
        let Self(body, change) = *self;
        let (mut writer, steps) = (Writer::new(target), insts / 5);
        let w = &mut writer;
        let first = w.define(steps / 4);
        let (header, params) = w.block(if let Change::None = change {
            0
        } else {
            first.len()
        });
        w.enter(header, &first[..params.len()]);
        let carried = if params.is_empty() {
            first
        } else {
            params.clone()
        };
        let (done, mut next) = (w.builder.block(), params);
        // Only a body whose steps dominate its end can compute what goes round.
        let is_straight = matches!(
            body,
            Body::Breaks | Body::CleanUp | Body::Conditions | Body::InnerLoops
        );
        let mut work = |w: &mut Writer, step: usize| match (change, carried.get(step / 4)) {
            (Change::Throughout, Some(&value)) if is_straight && step.is_multiple_of(4) => {
                next[step / 4] = w.op(&[value])
            }
            (Change::Throughout, Some(&value)) if !is_straight => w.read(&[value]),
            _ => w.read(&[w.condition]),
        };
        let blocks =
            |w: &mut Writer| -> Vec<Block> { (0..steps).map(|_| w.builder.block()).collect() };
        let mut clean_up = Vec::new();
        match body {
            Body::Breaks => (0..steps).for_each(|step| {
                w.maybe_jump(done, &[]);
                if step == steps / 2 {
                    let again: &[VReg] = if let Change::None = change {
                        &[]
                    } else {
                        &carried
                    };
                    w.maybe_jump(header, again);
                }
                work(w, step);
            }),
            Body::Continues => {
                let latch = w.builder.block();
                for step in 0..steps {
                    w.maybe_jump(latch, &[]);
                    work(w, step);
                }
                w.enter(latch, &[]);
            }
            Body::FallThrough => {
                let cases = blocks(w);
                for (arm, &case) in w.fan(steps).into_iter().zip(&cases) {
                    w.builder.start(arm);
                    w.builder.jump(case, &[]);
                }
                w.builder.start(cases[0]);
                for (step, &case) in cases.iter().enumerate().skip(1) {
                    work(w, step);
                    w.enter(case, &[]);
                }
            }
            Body::CleanUp => {
                clean_up = blocks(w);
                for (step, &place) in clean_up.iter().enumerate() {
                    w.maybe_jump(place, &[]);
                    work(w, step);
                }
            }
            Body::Irreducible => {
                let rungs = blocks(w);
                w.maybe_jump(rungs[steps - 1], &[]);
                for (step, &rung) in rungs.iter().enumerate() {
                    w.enter(rung, &[]);
                    work(w, step);
                    w.maybe_jump(rungs[step.saturating_sub(1)], &[]);
                }
            }
            Body::Conditions => (0..steps).for_each(|step| {
                w.diamond(|w| w.call(&[]));
                work(w, step);
            }),
            Body::InnerLoops => blocks(w).into_iter().enumerate().for_each(|(step, inner)| {
                w.enter(inner, &[]);
                work(w, step);
                w.maybe_jump(inner, &[]);
            }),
            Body::NestedConditions => {
                let merges = blocks(w);
                merges.iter().for_each(|&merge| w.maybe_jump(merge, &[]));
                for (step, &merge) in merges.iter().enumerate().rev() {
                    work(w, step);
                    w.enter(merge, &[]);
                }
            }
        }
        w.maybe_jump(done, &[]);
        match change {
            Change::Rotated => next.rotate_left(1),
            Change::AtEnd => next.iter_mut().for_each(|value| *value = w.op(&[*value])),
            Change::None | Change::Throughout => {}
        }
        w.builder.jump(header, &next);
        for (index, &place) in clean_up.iter().enumerate().rev() {
            w.builder.start(place);
            w.builder.jump(
                index.checked_sub(1).map_or(done, |outer| clean_up[outer]),
                &[],
            );
        }
        w.builder.start(done);
        w.read(&carried);
        writer.finish()
    }
}
