//! Loads, stores and copies, in terms of cells.

use smallvec::SmallVec;

use super::{Evaluator, Port};
use crate::collectives::op::Op;
use crate::collectives::pointers::Target;
use crate::collectives::program::*;

/// An access of more bytes than this is not taken apart into fields.
const MAX_PACKED: i64 = 64;

impl Evaluator<'_> {
    /// What a cell holds before anything is stored in it.
    fn initial(&mut self, cell: Cell) -> Node {
        let data = &self.cells.all[cell];
        let (bytes, scalars) = (&data.bytes, &self.program.objects[data.object].initial);
        let index = scalars
            .partition_point(|scalar| scalar.0 <= bytes.start)
            .checked_sub(1);
        match index.map(|index| scalars[index]) {
            Some((at, size, value))
                if (at..at.saturating_add(size)) == *bytes
                    || value == Operand::Int(0) && bytes.end <= at.saturating_add(size) =>
            {
                self.node(value)
            }
            _ => {
                let address = self.node(Operand::Address(data.object, bytes.start));
                self.out.terms.mix(&[address])
            }
        }
    }

    fn pool(&mut self, cell: Cell) -> Node {
        let initial = self.initial(cell);
        *self
            .pools
            .entry(cell)
            .or_insert_with(|| self.out.terms.intern(Op::Merge, 0, &[initial]))
    }

    pub(super) fn add_to_pool(&mut self, cell: Cell, value: Node) {
        let pool = self.pool(cell);
        self.out.terms.add_input(pool, value);
    }

    pub(super) fn read(&mut self, cell: Cell) -> Node {
        let (usage, function) = (&self.memory.usage[cell], self.current_function());
        match self.contents[cell] {
            Some(value) => value,
            None if usage.is_loose => self.pool(cell),
            None if !usage.matters() || self.program.main == Some(function) => self.initial(cell),
            None if !self.program.functions[function].is_root => {
                self.port(function, Port::CellIn(cell))
            }
            None if usage.links_roots => self.pool(cell),
            None => self.initial(cell),
        }
    }

    pub(super) fn write(&mut self, cell: Cell, value: Node) {
        let usage = &self.memory.usage[cell];
        if !usage.is_loose {
            self.undo.push((cell, self.contents[cell].replace(value)));
        } else if !usage.is_agreed {
            let guard = *self
                .out
                .guards
                .entry(self.block)
                .or_insert_with(|| self.out.terms.merge());
            self.add_to_pool(cell, value);
            self.add_to_pool(cell, guard);
        } else if matches!(self.out.terms[value].op, Op::Agreed(_)) {
            // With the order lost, we take it that the ranks agree on the cell before they use it.
            self.add_to_pool(cell, value);
        }
    }

    /// A new frame does not hold what the last one did.
    pub(super) fn forget(&mut self, object: Object) {
        if self.program.objects[object].storage == Storage::Stack {
            for cell in self.cells.of(object) {
                if self.memory.usage[cell].matters() && !self.memory.usage[cell].is_loose {
                    let initial = self.initial(cell);
                    self.write(cell, initial);
                }
            }
        }
    }

    /// Whether all threads of the current team see this one object.
    fn is_shared(&self, object: Object) -> bool {
        let here = &self.program.blocks[self.block];
        let Some(birth) = self.memory.birth[object].map(|birth| &self.program.blocks[birth]) else {
            return self.program.objects[object].storage != Storage::ThreadLocal;
        };
        match here.team {
            0 => {
                birth.team == 0
                    && birth.function != here.function
                    && self.program.functions[birth.function].is_root
            }
            team => birth.team != team,
        }
    }

    fn observe(&mut self, cell: Cell) -> Node {
        let mut value = self.read(cell);
        if self.memory.usage[cell].is_exposed && !matches!(self.out.terms[value].op, Op::Agreed(_))
        {
            let written = self.out.terms.intern(Op::PerRank, 0, &[]);
            value = self.out.terms.mix(&[value, written]);
        }
        match self.program.uses_openmp && self.is_shared(self.cells.all[cell].object) {
            true => self.out.terms.make(Op::Shared, 0, &[value]),
            false => value,
        }
    }

    /// The first bit and the number of bits of `cell`, in an access that starts at `start`.
    fn bits_of(&self, cell: Cell, start: i64) -> (u32, u32) {
        let bytes = &self.cells.all[cell].bytes;
        (
            (bytes.start - start) as u32 * 8,
            (bytes.end - bytes.start) as u32 * 8,
        )
    }

    pub(super) fn load(&mut self, targets: &[Target], pointer: Node, extent: Extent) -> Node {
        let access = self.cells.access(targets, extent);
        let mut values: SmallVec<[Node; 4]> = access
            .cells
            .iter()
            .map(|&cell| self.observe(cell))
            .collect();
        match access.exactly {
            Some(_) if values.len() == 1 => values[0],
            Some(bytes) if bytes.end - bytes.start <= MAX_PACKED => {
                let (mut whole, bits) =
                    (self.out.terms.int(0), (bytes.end - bytes.start) as u32 * 8);
                for (&cell, value) in access.cells.iter().zip(values) {
                    let (from, size) = self.bits_of(cell, bytes.start);
                    whole = self
                        .out
                        .terms
                        .intern(Op::Insert(from, size), bits, &[whole, value]);
                }
                whole
            }
            _ => {
                values.dedup();
                values.push(pointer);
                self.out.terms.mix(&values)
            }
        }
    }

    pub(super) fn store(&mut self, address: Operand, extent: Extent, value: Node, write: Write) {
        let access = self.cells.written(address, extent, write);
        let pointer = self.node(address);
        for &cell in access
            .cells
            .iter()
            .filter(|&&cell| self.memory.usage[cell].matters())
        {
            let new = match (write, &access.exactly) {
                (Write::Plain, Some(bytes))
                    if access.cells.len() > 1 && bytes.end - bytes.start <= MAX_PACKED =>
                {
                    let (from, size) = self.bits_of(cell, bytes.start);
                    self.out.terms.make(Op::Slice(from), size, &[value])
                }
                (Write::Agree, _) | (Write::Plain | Write::Fill, Some(_)) => value,
                _ => {
                    let old = self.read(cell);
                    // Other code is far more likely to use a communicator than to replace it.
                    let is_comm =
                        matches!(self.out.terms[old].op, Op::Created(_) | Op::Int(COMM_WORLD));
                    if write == Write::Maybe && is_comm {
                        continue;
                    }
                    self.out.terms.mix(&[old, value, pointer])
                }
            };
            self.write(cell, new);
        }
    }

    pub(super) fn copy(&mut self, target: Operand, source: Operand, extent: Extent) {
        let (sources, pointer) = (self.cells.pointers.of(source), self.node(source));
        let access = self.cells.written(target, extent, Write::Plain);
        let Some(bytes) = access.exactly else {
            let mut inputs = vec![self.load(&sources, pointer, extent)];
            if let Extent::Bytes(length) = extent {
                inputs.push(self.node(length));
            }
            let value = self.out.terms.mix(&inputs);
            return self.store(target, extent, value, Write::Fill);
        };
        let mut values = Vec::new();
        for &cell in access
            .cells
            .iter()
            .filter(|&&cell| self.memory.usage[cell].matters())
        {
            let part = &self.cells.all[cell].bytes;
            let sources: Vec<_> = sources
                .iter()
                .map(|source| source.moved(part.start - bytes.start))
                .collect();
            values.push((
                cell,
                self.load(
                    &sources,
                    pointer,
                    Extent::Bytes(Operand::Int(part.end - part.start)),
                ),
            ));
        }
        values
            .into_iter()
            .for_each(|(cell, value)| self.write(cell, value));
    }
}
