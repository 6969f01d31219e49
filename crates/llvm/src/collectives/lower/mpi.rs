//! Spells out a call of MPI: the collective that it is, if any, and what it writes.
//!
//! `mpi_functions.txt` says what each argument of each function is. Any output of a function that
//! it does not list is taken to differ by rank. By default an error in MPI ends the job, so a call
//! that returns has succeeded.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Lowering;
use crate::collectives::catalog::{Buffer, Collective, Form, Members, Output, Subject};
use crate::collectives::op::{Binary, Op};
use crate::collectives::program::*;
use crate::ir::Value;

/// The size of `MPI_Status` in MPICH. Open MPI's has the same fields first.
const STATUS_BYTES: i64 = 20;
/// Up to this many requests of one `MPI_Startall` are followed one by one.
const MAX_STARTED: i64 = 16;
/// Up to this many dimensions of a grid are followed one by one.
const MAX_DIMENSIONS: i64 = 8;
/// A count or a datatype that is not known.
const UNKNOWN: Operand = Operand::Constant(u32::MAX);

static FUNCTIONS: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
    let lines = include_str!("mpi_functions.txt").lines();
    lines
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(' '))
        .collect()
});

/// The name of the function of MPI that `name` is, or stands for in the profiling interface.
pub fn mpi_name(name: &str) -> Option<&str> {
    let name = name.strip_prefix('P').unwrap_or(name);
    (name.starts_with("MPI_") || name.starts_with("MPIX_")).then_some(name)
}

pub fn is_listed(name: &str) -> bool {
    mpi_name(name).is_some_and(|name| FUNCTIONS.contains_key(name))
}

fn bytes(count: i64) -> Extent {
    Extent::Bytes(Operand::Int(count))
}

/// An argument that a call lacks counts as 0.
fn argument(args: &[Operand], index: usize) -> Operand {
    args.get(index).copied().unwrap_or(Operand::Int(0))
}

impl Lowering {
    /// Lowers the effects that the table lists, and returns the result.
    pub(super) fn mpi_call(&mut self, name: &str, values: &[Value]) -> Operand {
        let unlisted = || {
            values
                .iter()
                .map(|value| if value.is_pointer() { 'A' } else { '-' })
                .collect()
        };
        let entry = FUNCTIONS
            .get(name)
            .map_or_else(unlisted, |&entry| entry.to_owned());
        let (letters, result) = entry.split_once('=').unwrap_or((&entry, ""));
        let args = self.operand_list(values);

        let has_derived = result == "v" || letters.contains(['i', 'l', 'h', 'a', 'b', 'j', 'G']);
        let inputs = if has_derived {
            self.inputs(letters, &args)
        } else {
            Vec::new()
        };
        // What has no inputs reports the state of MPI, which may change from call to call.
        let op = match inputs.is_empty() || letters.contains('k') {
            true => Op::Unknown,
            false if name == "MPI_Dims_create" => Op::Factors,
            false => Op::Function(FxBuildHasher.hash_one(name)),
        };
        for (index, letter) in letters.chars().enumerate() {
            self.output(letter, index, &args, op, &inputs);
        }
        match result {
            "v" => self.compute(op, 0, &inputs),
            "V" => self.compute(Op::PerRank, 0, &[]),
            _ => Operand::Int(0),
        }
    }

    /// What the outputs in lower case follow from.
    fn inputs(&mut self, letters: &str, args: &[Operand]) -> Vec<Operand> {
        let input = |(letter, &arg)| match letter {
            '-' => Some(arg),
            'c' => Some(self.compute(Op::Size, 32, &[arg])),
            'p' => Some(self.load(arg, Extent::Pointee)),
            's' => Some(self.load(arg, bytes(STATUS_BYTES))),
            'j' => Some(self.load(arg, bytes(4))),
            _ => None,
        };
        letters.chars().zip(args).filter_map(input).collect()
    }

    fn output(&mut self, letter: char, index: usize, args: &[Operand], op: Op, inputs: &[Operand]) {
        let arg = |index| argument(args, index);
        let (handle, address) = (bytes(self.handle_size), bytes(self.layout.pointer_size()));
        let (extent, write) = match letter {
            'i' | 'I' | 'j' | 'R' | 'Z' => (bytes(4), Write::Plain),
            'l' | 'L' => (bytes(8), Write::Plain),
            'h' | 'N' | 'O' | 'W' | 'F' | 'G' | 'Q' => (handle, Write::Plain),
            'H' => (handle, Write::Maybe),
            'a' | 'A' => (Extent::Pointee, Write::Maybe),
            'b' | 'B' => (
                Extent::Elements(arg(index + 1), arg(index + 2)),
                Write::Fill,
            ),
            'S' => (bytes(STATUS_BYTES), Write::Maybe),
            'E' => (Extent::Bytes(arg(index + 1)), Write::Expose),
            'P' => (
                Extent::Elements(arg(index + 1), arg(index + 2)),
                Write::Expose,
            ),
            'e' => (Extent::Pointee, Write::Expose),
            'm' | 'M' | 'k' => (address, Write::Plain),
            'K' => return self.store(self.attributes, address, arg(index), Write::Maybe),
            _ => return,
        };
        let value = match letter {
            'R' => self.compute(Op::Rank, 32, &[arg(0)]),
            'Z' => self.compute(Op::Size, 32, &[arg(0)]),
            'N' => self.compute(Op::Created(Members::Callers), 0, &[arg(0), arg(1)]),
            'O' => self.compute(Op::Created(Members::Callers), 0, &[arg(0), arg(0)]),
            'W' => self.compute(
                Op::Created(Members::Wider),
                0,
                &[Operand::Int(COMM_WORLD), Operand::Int(0)],
            ),
            'F' => self.compute(Op::Freed, 0, &[]),
            'G' => self.compute(Op::Subgroup, 0, inputs),
            // Nobody else waits for such a request to be started.
            'Q' => Operand::Int(COMM_SELF),
            'k' => self.load(self.attributes, address),
            'm' | 'M' => self.allocate(ObjectData::untyped(Storage::Heap)),
            'a'..='z' => self.compute(op, 0, inputs),
            _ => self.compute(Op::PerRank, 0, &[]),
        };
        if letter == 'M' {
            self.output('e', 0, &[value], op, inputs);
        }
        self.store(arg(index), extent, value, write);
    }

    /// Lowers a call of a collective, of any model. It is not `is_direct` in the body that stands
    /// for a collective whose address is taken.
    pub(super) fn collective(
        &mut self,
        collective: Collective,
        name: &str,
        is_direct: bool,
        values: &[Value],
    ) {
        let args = self.operand_list(values);
        let ordinal = is_direct.then_some(self.direct_sites);
        self.direct_sites += usize::from(is_direct);
        let site = self.program.sites.len();
        self.program.sites.push(Site {
            collective,
            name: name.into(),
            place: self.places.here(),
            ordinal,
        });
        if collective.form() == Form::Start {
            return self.start(site, &args);
        }

        let mut comm = collective.comm.and_then(|index| args.get(index).copied());
        if collective.frees {
            comm = comm.map(|address| self.load(address, self.extent_of(collective.subject)));
        }
        let colour = match collective.output {
            Output::Comm(_, Members::Subset) if name.contains("split_type") => {
                self.colour_of_type(argument(&args, 1))
            }
            Output::Comm(_, Members::ByColour | Members::Subset | Members::Graph) => {
                argument(&args, 1)
            }
            Output::Comm(_, Members::Grid) => {
                self.nodes_of_grid(argument(&args, 1), argument(&args, 2))
            }
            _ => Operand::Int(0),
        };
        let output = self.emit_collective(site, comm.unwrap_or(Operand::Int(COMM_WORLD)), colour);
        let is_persistent = collective.form() == Form::Persistent;
        let mut request = output;
        match collective.output {
            Output::Nothing => {}
            // The request remembers the buffer for each start to agree on.
            Output::Agreed(Buffer(address, ..)) if is_persistent => {
                request = self.compute(Op::Pointing, 0, &[output, argument(&args, address)]);
            }
            Output::Agreed(buffer) => self.fill(buffer, &args, output, Write::Agree),
            Output::Own(buffer) => {
                let value = self.compute(Op::PerRank, 0, &[]);
                self.fill(
                    buffer,
                    &args,
                    value,
                    if is_persistent {
                        Write::Expose
                    } else {
                        Write::Fill
                    },
                );
            }
            Output::Comm(index, _) => {
                self.store(
                    argument(&args, index),
                    bytes(self.handle_size),
                    output,
                    Write::Plain,
                );
            }
            Output::Handle(index, subject) => {
                self.store(
                    argument(&args, index),
                    self.extent_of(subject),
                    output,
                    Write::Plain,
                );
            }
        }
        if let Some(comm) = collective.comm.filter(|_| is_persistent) {
            // The communicator is followed by an info object and then by the request.
            self.store(
                argument(&args, comm + 2),
                bytes(self.handle_size),
                request,
                Write::Plain,
            );
        }
    }

    fn extent_of(&self, subject: Subject) -> Extent {
        match subject {
            Subject::Communicator | Subject::Window => bytes(self.handle_size),
            Subject::File => bytes(self.layout.pointer_size()),
        }
    }

    /// A split by hardware leaves out the ranks that are not bound to a part of that kind.
    fn colour_of_type(&mut self, split_type: Operand) -> Operand {
        // MPI_COMM_TYPE_HW_GUIDED and MPI_COMM_TYPE_HW_UNGUIDED.
        let by_hardware = if self.is_open_mpi { [13, 12] } else { [2, 3] };
        if !by_hardware.map(Operand::Int).contains(&split_type) {
            return split_type;
        }
        let is_bound = self.compute(Op::PerRank, 1, &[]);
        self.compute(
            Op::Select,
            32,
            &[is_bound, split_type, Operand::Int(UNDEFINED)],
        )
    }

    /// The product of the `count` sizes at `base`.
    fn nodes_of_grid(&mut self, count: Operand, base: Operand) -> Operand {
        let Operand::Int(count @ 0..=MAX_DIMENSIONS) = count else {
            let sizes = self.load(base, Extent::Pointee);
            return self.compute(Op::Mix, 0, &[sizes, count]);
        };
        (0..count).fold(Operand::Int(1), |product, index| {
            let to = self.program.vars.push(());
            self.emit(Inst::Offset {
                to,
                base,
                bytes: 4 * index,
                indices: Operands::new(),
            });
            let size = self.load(Operand::Var(to), bytes(4));
            self.compute(Op::Binary(Binary::Mul), 32, &[product, size])
        })
    }

    /// A persistent request counts as a communicator of its own, and a start as a collective on it.
    fn start(&mut self, site: usize, args: &[Operand]) {
        let (count, base) = match *args {
            [count, requests] => (count, requests),
            _ => (Operand::Int(1), argument(args, 0)),
        };
        let size = self.handle_size;
        let (count, indices) = match count {
            Operand::Int(count @ 0..=MAX_STARTED) => (count, Operands::new()),
            _ => (1, [UNKNOWN].into_iter().collect()),
        };
        for index in 0..count {
            let (to, indices) = (self.program.vars.push(()), indices.clone());
            self.emit(Inst::Offset {
                to,
                base,
                bytes: index * size,
                indices,
            });
            let request = self.load(Operand::Var(to), bytes(size));
            let output = self.emit_collective(site, request, Operand::Int(0));
            self.store(request, bytes(1), output, Write::Agree);
        }
    }

    fn emit_collective(&mut self, site: usize, comm: Operand, colour: Operand) -> Operand {
        let output = self.program.vars.push(());
        self.emit(Inst::Collective {
            site,
            comm,
            colour,
            output,
        });
        Operand::Var(output)
    }

    fn fill(
        &mut self,
        Buffer(address, count, datatype): Buffer,
        args: &[Operand],
        value: Operand,
        write: Write,
    ) {
        let arg =
            |index: Option<usize>| index.and_then(|i| args.get(i).copied()).unwrap_or(UNKNOWN);
        self.store(
            arg(Some(address)),
            Extent::Elements(arg(count), arg(datatype)),
            value,
            write,
        );
    }
}
