//! The collectives, by name: each one's colour, its communicator and what it writes.
//!
//! `runtime/mpi_collectives.def` gives MPI's collectives the same colours.

/// MPICH's handles. Lowering turns Open MPI's into these.
pub const COMM_WORLD: i64 = 0x4400_0000;
pub const COMM_SELF: i64 = 0x4400_0001;
pub const COMM_NULL: i64 = 0x0400_0000;
/// `MPI_UNDEFINED`, in both.
pub const UNDEFINED: i64 = -32766;
/// MPICH's `MPI_GROUP_EMPTY`.
pub const GROUP_EMPTY: i64 = 0x4800_0000;
/// A predefined datatype is this, plus its size times 256, plus a serial number.
pub const BASIC_DATATYPE: i64 = 0x4c00_0000;

/// The colour of leaving: `MPI_Finalize`, an exit, or the end of a parallel region.
pub const LEAVING: u32 = 0;
/// Added to a colour for the collective's non-blocking form.
const NON_BLOCKING: u32 = 100;
/// Added to a colour for the call that makes a persistent request.
const PERSISTENT: u32 = 150;
/// The colour of starting one.
const START: u32 = 198;
const FIRST_OPENMP: u32 = 200;
const FIRST_UPC: u32 = 220;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    Mpi,
    OpenMp,
    Upc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Blocking,
    NonBlocking,
    /// Makes a request, whose output is written at each start.
    Persistent,
    /// Starts persistent requests, which need not be collective ones.
    Start,
}

/// What a collective is called on. The analysis takes a window or a file for a duplicate of the
/// communicator that it was made on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Communicator,
    Window,
    File,
}

/// Who belongs to a new communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Members {
    /// Those of the parent, in the same order.
    Duplicate,
    /// Those of the parent, in any order.
    Reordered,
    /// Those of the parent who gave the same colour.
    ByColour,
    /// As many of the parent's as a grid or a graph has nodes.
    Grid,
    Graph,
    /// Some of the parent's.
    Subset,
    /// Those who make the call.
    Callers,
    /// Possibly more than the parent's.
    Wider,
}

/// A buffer, by the indices of its address, its count and its datatype.
#[derive(Clone, Copy, Debug)]
pub struct Buffer(pub usize, pub Option<usize>, pub Option<usize>);

#[derive(Clone, Copy, Debug)]
pub enum Output {
    Nothing,
    /// Every rank gets the same data.
    Agreed(Buffer),
    /// Each rank gets data of its own.
    Own(Buffer),
    /// A communicator is stored through the argument with this index.
    Comm(usize, Members),
    /// So is a window or a file.
    Handle(usize, Subject),
}

#[derive(Clone, Copy, Debug)]
pub struct Collective {
    pub model: Model,
    pub colour: u32,
    /// The index of the argument that it is called on.
    pub comm: Option<usize>,
    pub subject: Subject,
    /// Whether that argument is the address of the handle, which the call frees.
    pub frees: bool,
    pub output: Output,
}

const fn agreed(address: usize, count: Option<usize>, datatype: usize) -> Output {
    Output::Agreed(Buffer(address, count, Some(datatype)))
}

const fn own(address: usize, count: Option<usize>, datatype: usize) -> Output {
    Output::Own(Buffer(address, count, Some(datatype)))
}

/// Name, index of the communicator, output. The colour is the position, counted from 1.
const MPI: &[(&str, usize, Output)] = &[
    ("Barrier", 0, Output::Nothing),
    ("Bcast", 4, agreed(0, Some(1), 2)),
    ("Reduce", 6, own(1, Some(2), 3)),
    ("Allreduce", 5, agreed(1, Some(2), 3)),
    ("Reduce_scatter", 5, own(1, None, 3)),
    ("Reduce_scatter_block", 5, own(1, Some(2), 3)),
    ("Scan", 5, own(1, Some(2), 3)),
    ("Exscan", 5, own(1, Some(2), 3)),
    ("Gather", 7, own(3, None, 5)),
    ("Gatherv", 8, own(3, None, 6)),
    ("Scatter", 7, own(3, Some(4), 5)),
    ("Scatterv", 8, own(4, Some(5), 6)),
    ("Allgather", 6, agreed(3, None, 5)),
    ("Allgatherv", 7, agreed(3, None, 6)),
    ("Alltoall", 6, own(3, None, 5)),
    ("Alltoallv", 8, own(4, None, 7)),
    ("Alltoallw", 8, Output::Own(Buffer(4, None, None))),
    ("Neighbor_allgather", 6, own(3, None, 5)),
    ("Neighbor_allgatherv", 7, own(3, None, 6)),
    ("Neighbor_alltoall", 6, own(3, None, 5)),
    ("Neighbor_alltoallv", 8, own(4, None, 7)),
    ("Neighbor_alltoallw", 8, Output::Own(Buffer(4, None, None))),
    ("Comm_dup", 0, Output::Comm(1, Members::Duplicate)),
    ("Comm_dup_with_info", 0, Output::Comm(2, Members::Duplicate)),
    ("Comm_split", 0, Output::Comm(3, Members::ByColour)),
    ("Comm_split_type", 0, Output::Comm(4, Members::Subset)),
    ("Comm_create", 0, Output::Comm(2, Members::Subset)),
    ("Cart_create", 0, Output::Comm(5, Members::Grid)),
    ("Cart_sub", 0, Output::Comm(2, Members::Subset)),
    ("Graph_create", 0, Output::Comm(5, Members::Graph)),
    ("Dist_graph_create", 0, Output::Comm(8, Members::Reordered)),
    (
        "Dist_graph_create_adjacent",
        0,
        Output::Comm(9, Members::Reordered),
    ),
    ("Intercomm_create", 0, Output::Comm(5, Members::Wider)),
    ("Intercomm_merge", 0, Output::Comm(2, Members::Reordered)),
    ("Win_create", 4, Output::Handle(5, Subject::Window)),
    ("Win_create_dynamic", 1, Output::Handle(2, Subject::Window)),
    ("Win_allocate", 3, Output::Handle(5, Subject::Window)),
    ("Win_allocate_shared", 3, Output::Handle(5, Subject::Window)),
    ("File_open", 0, Output::Handle(4, Subject::File)),
    ("File_read_all", 0, Output::Nothing),
    ("File_write_all", 0, Output::Nothing),
    ("File_read_at_all", 0, Output::Nothing),
    ("File_write_at_all", 0, Output::Nothing),
    ("File_read_ordered", 0, Output::Nothing),
    ("File_write_ordered", 0, Output::Nothing),
    ("File_read_all_begin", 0, Output::Nothing),
    ("File_read_all_end", 0, Output::Nothing),
    ("File_write_all_begin", 0, Output::Nothing),
    ("File_write_all_end", 0, Output::Nothing),
    ("File_read_at_all_begin", 0, Output::Nothing),
    ("File_read_at_all_end", 0, Output::Nothing),
    ("File_write_at_all_begin", 0, Output::Nothing),
    ("File_write_at_all_end", 0, Output::Nothing),
    ("File_read_ordered_begin", 0, Output::Nothing),
    ("File_read_ordered_end", 0, Output::Nothing),
    ("File_write_ordered_begin", 0, Output::Nothing),
    ("File_write_ordered_end", 0, Output::Nothing),
    ("File_set_size", 0, Output::Nothing),
    ("File_preallocate", 0, Output::Nothing),
    ("File_set_info", 0, Output::Nothing),
    ("File_set_view", 0, Output::Nothing),
    ("File_set_atomicity", 0, Output::Nothing),
    ("File_seek_shared", 0, Output::Nothing),
    ("File_sync", 0, Output::Nothing),
    ("File_close", 0, Output::Nothing),
    ("Win_fence", 1, Output::Nothing),
    ("Win_set_info", 0, Output::Nothing),
    ("Win_free", 0, Output::Nothing),
    ("Comm_accept", 3, Output::Nothing),
    ("Comm_connect", 3, Output::Nothing),
    ("Comm_spawn", 5, Output::Nothing),
    ("Comm_spawn_multiple", 6, Output::Nothing),
];

/// The calls in which libomp makes a team wait.
const OPENMP: &[&str] = &[
    "barrier",
    "cancel_barrier",
    "reduce",
    "reduce_nowait",
    "copyprivate",
];

/// What follows `upc_all_`. A name that only starts with one, as `reduceD` does, counts as it.
const UPC: &[&str] = &[
    "broadcast",
    "scatter",
    "gather_all",
    "gather",
    "exchange",
    "permute",
    "reduce",
    "prefix_reduce",
    "sort",
    "alloc",
    "free",
    "lock_alloc",
    "lock_free",
    "",
];

impl Collective {
    pub fn named(name: &str) -> Option<Self> {
        let plain = |model, colour| Self {
            model,
            colour,
            comm: None,
            subject: Subject::Communicator,
            frees: false,
            output: Output::Nothing,
        };
        if name == "MPI_Finalize" {
            return Some(plain(Model::Mpi, LEAVING));
        }
        if name == "MPI_Start" || name == "MPI_Startall" {
            return Some(plain(Model::Mpi, START));
        }
        if let Some(rest) = name.strip_prefix("MPI_").or(name.strip_prefix("PMPI_")) {
            return Self::mpi(rest.strip_suffix("_c").unwrap_or(rest));
        }
        if let Some(rest) = name.strip_prefix("__kmpc_") {
            let index = OPENMP.iter().position(|known| *known == rest)?;
            // The two barriers match each other.
            return Some(plain(Model::OpenMp, FIRST_OPENMP + index.max(1) as u32));
        }
        // GNU UPC prefixes `__upc_`; Berkeley UPC prefixes `_upcr_`, and its barrier is a wait.
        let bare = name.trim_start_matches('_');
        let rest = bare.strip_prefix("upc_").or(bare.strip_prefix("upcr_"))?;
        if rest == "barrier" || rest == "wait" {
            return Some(plain(Model::Upc, FIRST_UPC));
        }
        let rest = rest.strip_prefix("all_")?;
        let index = UPC.iter().position(|known| rest.starts_with(known))?;
        Some(plain(Model::Upc, FIRST_UPC + 1 + index as u32))
    }

    fn mpi(name: &str) -> Option<Self> {
        let find = |name: &str, extra| {
            let index = MPI
                .iter()
                .position(|row| row.0.eq_ignore_ascii_case(name))?;
            let (name, comm, output) = MPI[index];
            let subject = match (name.split('_').next(), output) {
                (Some("Win"), Output::Nothing) => Subject::Window,
                (Some("File"), Output::Nothing) => Subject::File,
                _ => Subject::Communicator,
            };
            let colour = index as u32 + 1 + extra;
            Some(Self {
                model: Model::Mpi,
                colour,
                comm: Some(comm),
                subject,
                frees: matches!(name, "Win_free" | "File_close"),
                output,
            })
        };
        match name {
            "Comm_idup" => find("Comm_dup", NON_BLOCKING),
            "Comm_idup_with_info" => find("Comm_dup_with_info", NON_BLOCKING),
            _ if name.starts_with("File_i") => find(&name.replacen("_i", "_", 1), NON_BLOCKING),
            _ if name.ends_with("_init") => find(name.strip_suffix("_init")?, PERSISTENT),
            _ => find(name, 0).or_else(|| find(name.strip_prefix('I')?, NON_BLOCKING)),
        }
    }

    pub fn form(&self) -> Form {
        match self.colour {
            NON_BLOCKING..PERSISTENT => Form::NonBlocking,
            PERSISTENT..START => Form::Persistent,
            START => Form::Start,
            _ => Form::Blocking,
        }
    }
}

/// A way to leave the program. The numbers are those of `enum way` in `runtime/runtime.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Finalize = 0,
    /// Exit handlers still run, and may finalize.
    Exit = 1,
    /// Nothing more runs.
    Abort = 2,
}

/// How the function `name` leaves, and the index of its exit status.
pub fn way_out(name: &str) -> Option<(Way, Option<usize>)> {
    Some(match name {
        "MPI_Finalize" => (Way::Finalize, None),
        "exit" => (Way::Exit, Some(0)),
        "_exit" | "_Exit" | "quick_exit" => (Way::Abort, Some(0)),
        "MPI_Abort" => (Way::Abort, Some(1)),
        "abort" => (Way::Abort, None),
        _ => return None,
    })
}

/// The kind of region for one thread at a time that `name` enters, with 1, or leaves, with -1.
pub fn exclusive_region(name: &str) -> Option<(&'static str, i32)> {
    Some(match name.strip_prefix("__kmpc_")? {
        "critical" | "critical_with_hint" => ("critical", 1),
        "end_critical" => ("critical", -1),
        "ordered" => ("ordered", 1),
        "end_ordered" => ("ordered", -1),
        _ => return None,
    })
}

/// The index of the argument of `name` that a new team of threads runs.
pub fn forked_argument(name: &str) -> Option<usize> {
    matches!(name, "__kmpc_fork_call" | "__kmpc_fork_teams").then_some(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runtime_has_the_same_colours_and_communicators() {
        let table = include_str!("../../runtime/mpi_collectives.def");
        let mut rows = 0;
        for row in table.split("\nROW(").skip(1) {
            let fields: Vec<_> = row.splitn(5, ',').map(str::trim).collect();
            let [_, colour, name, other, rest] = fields[..] else {
                panic!("short row: {row}");
            };
            let collective = Collective::named(&format!("MPI_{name}")).unwrap();
            assert_eq!(collective.colour.to_string(), colour, "{name}");
            let subject = match collective.subject {
                Subject::Communicator => "MPI_Comm comm",
                Subject::Window => "MPI_Win ",
                Subject::File => "MPI_File ",
            };
            let before_comm = rest.split_once(subject).unwrap().0;
            assert_eq!(collective.frees, rest.contains(".closes"), "{name}");
            assert_eq!(
                collective.comm,
                Some(before_comm.matches(',').count()),
                "{name}"
            );
            if other != "none" {
                let other = Collective::named(&format!("MPI_{other}")).unwrap();
                assert_eq!(other.colour, collective.colour + NON_BLOCKING, "{name}");
            }
            rows += 1;
        }
        assert_eq!(rows, MPI.len());

        let header = include_str!("../../runtime/runtime.h");
        let nowait = Collective::named("__kmpc_reduce_nowait").unwrap().colour;
        for (name, colour) in [
            ("NON_BLOCKING", NON_BLOCKING),
            ("PERSISTENT", PERSISTENT),
            ("START", START),
            ("REDUCE_NOWAIT", nowait),
        ] {
            assert!(header.contains(&format!(" {name} = {colour}")), "{name}");
        }
    }
}
