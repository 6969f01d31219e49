//! Spells out what a call does when the callee has no body here: OpenMP, UPC, the C and C++
//! libraries, LLVM's intrinsics, and functions of which nothing is known.
//!
//! This is where dependence on the rank starts. An argument that a call lacks counts as 0.

use std::hash::BuildHasher;
use std::ops::Range;

use inkwell::llvm_sys::LLVMAttributeFunctionIndex as FUNCTION;
use rustc_hash::FxBuildHasher;

use super::{Lowering, mpi};
use crate::collectives::catalog::{Collective, GROUP_EMPTY};
use crate::collectives::op::{Binary, Op};
use crate::collectives::program::*;
use crate::ir::Value;

const INT: Extent = Extent::Bytes(Operand::Int(4));
/// The sizes of the links in libstdc++'s nodes, whose linking is not in its headers.
const TREE_LINKS: i64 = 32;
const LIST_LINKS: i64 = 16;
/// The bits of the attribute `memory` that allow a write, one in each pair.
const WRITES_MEMORY: u64 = 0xaaaa_aaaa;

enum Effect {
    /// The result is the same everywhere, and nothing that we follow is written.
    Nothing,
    /// The result is a function of the arguments and of what they point to.
    Pure,
    /// As `Pure`, but two calls may differ.
    Reads,
    /// As `Reads`, and it may write through those of its pointers that have these indices.
    Writes(Range<usize>),
    Returns(Op),
    ReturnsArgument,
    Binary(Binary),
    /// Stores this thread's share of a loop through the arguments with these indices.
    SharesLoop(&'static [usize]),
    Allocates,
    Reallocates,
    /// Stores the address of new memory through the argument with this index.
    AllocatesInto(usize),
    /// Links the nodes of a container, the arguments with these indices, to each other. The links
    /// take the given number of bytes at the start of a node.
    Links(&'static [usize], i64),
    /// Returns a link of the tree node that is its argument.
    FollowsLink,
    Copies,
    Sets,
    Seeds,
    Random,
    Throws,
    Exits,
    Aborts,
}

/// Whether we go by the name even if the module has a body for it.
pub fn is_known(name: &str) -> bool {
    mpi::is_listed(name) || Collective::named(name).is_some()
}

pub fn is_upc_thread(name: &str) -> bool {
    matches!(
        name.trim_start_matches('_'),
        "MYTHREAD" | "upc_mythread" | "upcr_mythread" | "gasnet_mynode" | "gasneti_mynode"
    )
}

/// The handle in MPICH of what Open MPI keeps in the global `name`.
pub fn open_mpi_handle(name: &str) -> Option<i64> {
    let size = match name.strip_prefix("ompi_mpi_")? {
        "comm_world" => return Some(COMM_WORLD),
        "comm_null" => return Some(COMM_NULL),
        "group_empty" => return Some(GROUP_EMPTY),
        "comm_self" => return Some(COMM_SELF),
        "byte" | "char" | "unsigned_char" | "c_bool" | "cxx_bool" => 1,
        "short" | "unsigned_short" => 2,
        "int" | "unsigned" | "float" | "int32_t" | "uint32_t" => 4,
        "double" | "long" | "unsigned_long" | "long_long_int" | "int64_t" | "uint64_t" => 8,
        _ => return None,
    };
    Some(BASIC_DATATYPE + size * 256)
}

fn openmp_effect(name: &str) -> Effect {
    match name {
        "get_num_threads" => Effect::Returns(Op::TeamSize),
        "get_thread_num" => Effect::Returns(Op::ThreadNumber),
        "get_ancestor_thread_num"
        | "global_thread_num"
        | "single"
        | "master"
        | "masked"
        | "test_lock"
        | "reduce"
        | "reduce_nowait" => Effect::Returns(Op::PerThread),
        "threadprivate_cached" | "alloc" | "omp_task_alloc" => Effect::Allocates,
        _ if name.starts_with("for_static_init") => Effect::SharesLoop(&[3, 4, 5]),
        _ if name.starts_with("dispatch_next") => Effect::SharesLoop(&[2, 3, 4]),
        // A thread that cancels skips barriers by right, so only the runtime can judge that path.
        "cancel" | "cancellationpoint" | "cancel_barrier" => Effect::Returns(Op::Int(0)),
        _ => Effect::Nothing,
    }
}

fn intrinsic_effect(name: &str) -> Effect {
    match name.split('.').next().unwrap_or(name) {
        "memcpy" | "memmove" => Effect::Copies,
        "memset" => Effect::Sets,
        "expect" | "threadlocal" | "launder" | "strip" | "ptrmask" => Effect::ReturnsArgument,
        "smin" => Effect::Binary(Binary::Min),
        "smax" => Effect::Binary(Binary::Max),
        "lifetime" | "dbg" | "assume" | "invariant" | "stacksave" | "stackrestore" | "prefetch"
        | "va_start" | "va_end" | "objectsize" => Effect::Nothing,
        "masked" | "vp" => Effect::Writes(0..usize::MAX),
        _ => Effect::Pure,
    }
}

fn effect(name: &str) -> Effect {
    if let Some(rest) = name.strip_prefix("__kmpc_").or(name.strip_prefix("omp_")) {
        return openmp_effect(rest);
    }
    if let Some(rest) = name.strip_prefix("llvm.") {
        return intrinsic_effect(rest);
    }
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    // The GNU C library renames the functions that parse numbers, by the version of C.
    match name
        .trim_start_matches("__isoc99_")
        .trim_start_matches("__isoc23_")
    {
        "exit" | "_exit" | "_Exit" | "quick_exit" => Effect::Exits,
        "abort" | "MPI_Abort" | "PMPI_Abort" => Effect::Aborts,
        "__cxa_throw" | "__cxa_rethrow" => Effect::Throws,
        _ if starts(&[
            "_ZSt24__throw_out_of_range",
            "_ZSt24__throw_invalid_argument",
        ]) =>
        {
            Effect::Throws
        }
        "malloc" | "calloc" | "aligned_alloc" | "__cxa_allocate_exception" => Effect::Allocates,
        _ if starts(&["_Znw", "_Zna"]) => Effect::Allocates,
        _ if starts(&["_ZSt29_Rb_tree_insert_and_rebalance"]) => {
            Effect::Links(&[1, 2, 3], TREE_LINKS)
        }
        _ if starts(&["_ZNSt8__detail15_List_node_base7_M_hook"]) => {
            Effect::Links(&[0, 1], LIST_LINKS)
        }
        _ if starts(&["_ZSt18_Rb_tree_increment", "_ZSt18_Rb_tree_decrement"]) => {
            Effect::FollowsLink
        }
        "realloc" => Effect::Reallocates,
        "posix_memalign" => Effect::AllocatesInto(0),
        "memcpy" | "memmove" => Effect::Copies,
        "memset" => Effect::Sets,
        "srand" | "srandom" | "srand48" => Effect::Seeds,
        "rand" | "random" | "drand48" | "lrand48" => Effect::Random,
        "free" | "printf" | "fprintf" | "puts" | "fputs" | "fflush" | "perror" | "fwrite" => {
            Effect::Nothing
        }
        _ if starts(&["_Zdl", "_Zda", "__cxa_", "check_collective_"]) => Effect::Nothing,
        "atoi" | "atol" | "atof" | "strtol" | "strtoul" | "strtod" | "strlen" | "strcmp"
        | "strncmp" | "memcmp" | "getenv" | "abs" | "sqrt" | "pow" | "log2" => Effect::Pure,
        "fopen" | "access" => Effect::Reads,
        "sscanf" | "fscanf" => Effect::Writes(2..usize::MAX),
        "sprintf" | "snprintf" | "strcpy" | "strncpy" | "strcat" | "strncat" => {
            Effect::Writes(0..1)
        }
        _ if is_upc_thread(name) => Effect::Returns(Op::Rank),
        _ => Effect::Writes(0..usize::MAX),
    }
}

/// A function of the user's own C++ may throw. We take it that the standard library's do not.
fn may_throw(name: &str) -> bool {
    let Some(rest) = name.strip_prefix("_Z") else {
        return false;
    };
    let rest = rest.trim_start_matches(['N', 'K']);
    !(rest.starts_with('S') || rest.starts_with("9__gnu_cxx"))
}

impl Lowering {
    /// `call` is the instruction and its landing pad; there is none in the body that stands for a
    /// collective whose address is taken. There is no `callee` for inline assembly.
    pub(super) fn library_call(
        &mut self,
        call: Option<(Value, Option<Block>)>,
        callee: Option<Value>,
        values: &[Value],
        result: Var,
    ) {
        let name = &*callee.map(Value::name).unwrap_or_default();
        let args = self.operand_list(values);
        let arg = |index: usize| args.get(index).copied().unwrap_or(Operand::Int(0));
        let unwind = call.and_then(|call| call.1);
        let effect = match Collective::named(name) {
            Some(collective) => {
                self.collective(collective, name, call.is_some(), values);
                name.strip_prefix("__kmpc_")
                    .map_or(Effect::Nothing, openmp_effect)
            }
            None => effect(name),
        };
        if let Some(name) = mpi::mpi_name(name).filter(|_| !matches!(effect, Effect::Aborts)) {
            let returned = self.mpi_call(name, values);
            return self.assign(result, returned);
        }

        let mut returned = None;
        match effect {
            Effect::Nothing => {}
            Effect::Returns(Op::Rank) => {
                returned = Some(self.compute(Op::Rank, 32, &[Operand::Int(COMM_WORLD)]))
            }
            Effect::Returns(op) => returned = Some(self.compute(op, 0, &[])),
            Effect::ReturnsArgument => returned = Some(arg(0)),
            Effect::Binary(binary) => {
                returned = Some(self.compute(Op::Binary(binary), 0, &[arg(0), arg(1)]))
            }
            Effect::SharesLoop(outputs) => {
                let value = self.compute(Op::PerThread, 0, &[]);
                for &index in outputs {
                    self.store(arg(index), Extent::Pointee, value, Write::Maybe);
                }
                returned = Some(value);
            }
            Effect::Allocates => returned = Some(self.allocate(ObjectData::untyped(Storage::Heap))),
            Effect::Reallocates => {
                let new = self.allocate(ObjectData::untyped(Storage::Heap));
                returned = Some(self.compute(Op::Mix, 0, &[arg(0), new]));
            }
            Effect::AllocatesInto(index) => {
                let new = self.allocate(ObjectData::untyped(Storage::Heap));
                self.store(
                    arg(index),
                    Extent::Bytes(Operand::Int(self.layout.pointer_size())),
                    new,
                    Write::Plain,
                );
            }
            Effect::Links(indices, bytes) => {
                let nodes: Vec<_> = indices.iter().map(|&index| arg(index)).collect();
                let any = self.compute(Op::Mix, 0, &nodes);
                for node in nodes {
                    self.store(node, Extent::Bytes(Operand::Int(bytes)), any, Write::Maybe);
                }
            }
            Effect::FollowsLink => {
                returned = Some(self.load(arg(0), Extent::Bytes(Operand::Int(TREE_LINKS))));
            }
            Effect::Copies => {
                self.emit(Inst::Copy {
                    target: arg(0),
                    source: arg(1),
                    extent: Extent::Bytes(arg(2)),
                });
                returned = Some(arg(0));
            }
            Effect::Sets => {
                let value = match arg(1) {
                    same @ Operand::Int(0 | -1) => same,
                    byte => self.compute(Op::Mix, 0, &[byte]),
                };
                self.store(arg(0), Extent::Bytes(arg(2)), value, Write::Fill);
                returned = Some(arg(0));
            }
            Effect::Seeds => self.store(self.random_state, INT, arg(0), Write::Plain),
            Effect::Random => {
                let state = self.load(self.random_state, INT);
                let next = self.compute(Op::Unknown, 0, &[state]);
                self.store(self.random_state, INT, next, Write::Plain);
                returned = Some(next);
            }
            Effect::Throws => {
                self.program.functions[self.function].throws = true;
                self.leave(unwind.map_or(End::Throw, |pad| End::Jump(pad, Vec::new())));
            }
            Effect::Exits => self.leave(End::Exit(arg(0))),
            Effect::Aborts => self.leave(End::Exit(Operand::Int(1))),
            Effect::Pure | Effect::Reads | Effect::Writes(_) => {
                let holders: Vec<_> = call.map(|call| call.0).into_iter().chain(callee).collect();
                returned = Some(self.unknown_call(&effect, name, &holders, values));
                if let Some((test, pad)) = returned.zip(unwind).filter(|_| may_throw(name)) {
                    let (throws, next) = (self.compute(Op::Unknown, 1, &[test]), self.add_block());
                    self.end(End::branch(throws, pad, next, self.places.here()));
                    self.block = next;
                }
            }
        }
        let returned = returned
            .unwrap_or_else(|| self.compute(Op::Function(FxBuildHasher.hash_one(name)), 0, &[]));
        self.assign(result, returned);
    }

    /// Ends the block early. What follows goes into one that nothing reaches.
    fn leave(&mut self, end: End) {
        self.end(end);
        self.block = self.add_block();
    }

    /// `holders` are the call and the callee, whose attributes may rule out writes.
    fn unknown_call(
        &mut self,
        effect: &Effect,
        name: &str,
        holders: &[Value],
        values: &[Value],
    ) -> Operand {
        let attribute = |index, name| {
            holders
                .iter()
                .find_map(|holder| holder.attribute(index, name))
        };
        let only_reads =
            attribute(FUNCTION, "memory").is_some_and(|memory| memory & WRITES_MEMORY == 0);
        let args = self.operand_list(values);
        let pointers = (0..values.len()).filter(|&index| values[index].is_pointer());
        let extent = |index: usize| {
            let size = attribute(index as u32 + 1, "dereferenceable")
                .and_then(|size| size.try_into().ok());
            size.map_or(Extent::Pointee, |size| Extent::Bytes(Operand::Int(size)))
        };
        let pointees: Vec<_> = pointers
            .map(|index| (index, self.load(args[index], extent(index))))
            .collect();
        let inputs = |without: Option<usize>| {
            let others = pointees.iter().filter(|pointee| Some(pointee.0) != without);
            args.iter()
                .copied()
                .chain(others.map(|pointee| pointee.1))
                .collect::<Vec<_>>()
        };

        if let (Effect::Writes(written), false) = (effect, only_reads) {
            for &(index, _) in pointees
                .iter()
                .filter(|pointee| written.contains(&pointee.0))
            {
                if attribute(index as u32 + 1, "readonly").is_none() {
                    // A structure that holds the rank does not thereby pass it to its other fields.
                    let value = self.compute(Op::Unknown, 0, &inputs(Some(index)));
                    self.store(args[index], extent(index), value, Write::Maybe);
                }
            }
        }
        let is_pure = only_reads || matches!(effect, Effect::Pure);
        let op = if is_pure {
            Op::Function(FxBuildHasher.hash_one(name))
        } else {
            Op::Unknown
        };
        let value = self.compute(op, 0, &inputs(None));
        if !holders.first().is_some_and(|call| call.is_pointer()) {
            return value;
        }
        let base = self.allocate(ObjectData::untyped(Storage::Outside(0)));
        self.store(base, Extent::Pointee, value, Write::Fill);
        self.compute(Op::Pointing, 0, &[value, base])
    }
}
