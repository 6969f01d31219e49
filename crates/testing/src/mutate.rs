//! Makes small changes to an allocation, and to the hint for its proof.

use super::dice::Dice;
use tracera::regalloc2::{Allocation, Block, Edit, Inst, Output, ProgPoint, SpillSlot};

fn places(output: &mut Output) -> Vec<&mut Allocation> {
    let ends = output
        .edits
        .iter_mut()
        .flat_map(|(_, Edit::Move { from, to })| [from, to]);
    ends.chain(&mut output.allocs).collect()
}

/// The result may be right or wrong. Its debug locations are gone.
pub fn output(dice: &mut Dice, output: &mut Output) {
    output.debug_locations.clear();
    let all: Vec<Allocation> = places(output).into_iter().map(|place| *place).collect();
    let Some(one) = dice.pick_any(all.iter().copied()) else {
        return;
    };
    let is_alike = |other: &Allocation| {
        other.as_reg().map(|reg| reg.class()) == one.as_reg().map(|reg| reg.class())
    };
    let other = match dice.below(8) {
        0 => dice.pick(&all),
        1 => Allocation::stack(SpillSlot::new(dice.below(output.num_spillslots + 1))),
        _ => dice
            .pick_any(all.iter().copied().filter(is_alike))
            .unwrap_or(one),
    };
    let edit = dice.below(output.edits.len());
    let anywhere = ProgPoint::before(Inst::new(dice.below(output.inst_alloc_offsets.len())));
    match dice.below(if output.edits.is_empty() { 4 } else { 9 }) {
        // One mention, a run of them, or all, as when two values wrongly share a place.
        choice @ 0..3 => {
            let mentions: Vec<_> = places(output)
                .into_iter()
                .filter(|place| **place == one)
                .collect();
            let (first, count) = match choice {
                0 => (dice.below(mentions.len()), 1),
                1 => (dice.below(mentions.len()), 2 + dice.below(3)),
                _ => (0, mentions.len()),
            };
            mentions
                .into_iter()
                .skip(first)
                .take(count)
                .for_each(|place| *place = other);
        }
        3 => output.edits.push((
            anywhere,
            Edit::Move {
                from: one,
                to: other,
            },
        )),
        4 => _ = output.edits.remove(edit),
        5 => output.edits[edit].0 = anywhere,
        6 => output.edits.push((anywhere, output.edits[edit].1.clone())),
        7 => {
            let slots = all.iter().copied().filter(|place| place.is_stack());
            let [one, other] = [(); 2].map(|()| dice.pick_any(slots.clone()).unwrap_or(one));
            places(output)
                .into_iter()
                .filter(|place| **place == one)
                .for_each(|place| *place = other);
        }
        _ => {
            let before = edit.saturating_sub(1);
            let (first, second) = (output.edits[before].1.clone(), output.edits[edit].1.clone());
            (output.edits[before].1, output.edits[edit].1) = (second, first);
        }
    }
    output.edits.sort_by_key(|edit| edit.0);
}

pub fn hint(dice: &mut Dice, hint: &mut Vec<Block>) {
    let [one, other] = [(); 2].map(|()| dice.below(hint.len()));
    match dice.below(7) {
        _ if hint.is_empty() => hint.push(Block(0)),
        0 => dice.shuffle(hint),
        1 => hint.swap(one, other),
        2 => _ = hint.remove(one),
        3 => hint[one] = hint[other],
        4 => hint[one] = Block(dice.pick(&[hint.len() as u32, u32::MAX])),
        5 => hint[one.min(other)..=one.max(other)].reverse(),
        _ => hint[one.min(other)..=one.max(other)].rotate_left(1),
    }
}
