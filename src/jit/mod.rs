//! The front door for a JIT of one's own, on x86-64 and aarch64.
//!
//! Describe a function to a [`Builder`], with mutable variables and instructions of your own type.
//! Compile it, and walk the [`Step`]s of its [`Code`] to emit it. SSA form, critical edges, the
//! calling convention, the frame and the order of blocks are taken care of.
//!
//! ```
//! use tracera::jit::{Builder, Step, Type};
//! use tracera::{Allocator, target::Target};
//!
//! let mut f = Builder::new(Target::Aarch64);
//! let (n, sum) = (f.variable(Type::I64), f.variable(Type::I64));
//! let (body, done) = (f.block(), f.block());
//! f.arguments(&[n]);
//! f.constant(sum, 0);
//! f.jump(body);
//! f.start(body);
//! f.inst("add", &[sum.write(), sum.read(), n.read()]);
//! f.inst("decrement", &[n.write(), n.read()]);
//! f.branch("cbnz", &[n.read()], &[body, done]).weights(&[99.0, 1.0]);
//! f.start(done);
//! f.ret("ret", &[sum]);
//!
//! let function = f.finish()?;
//! let code = function.compile(&mut Allocator::default())?;
//! assert_eq!(code.frame().size(), 0);
//! for step in code.steps() {
//!     match step {
//!         Step::Label(block) => println!("block{}:", block.index()),
//!         Step::Move(copy) => println!("  mov {:?}, {:?}", copy.to, copy.from),
//!         Step::Jump(block) => println!("  b block{}", block.index()),
//!         Step::Inst(inst) => println!("  {} {:?} {:?}", inst.op, inst.places, inst.targets),
//!     }
//! }
//! # Ok::<(), tracera::jit::Error>(())
//! ```
//!
//! [`Details`] adds safepoints and state for deoptimisation to an instruction, and a [`Table`] keeps
//! them for the runtime. For another machine, mark a [`Problem`](crate::lir::Problem) and make a
//! [`Placement`] of its allocation.

mod builder;
mod calls;
mod code;
mod constraints;
mod convention;
mod details;
mod draft;
mod error;
mod frame;
mod function;
mod graph;
mod history;
mod instruction;
mod layout;
mod listing;
mod liveness;
mod lowered;
mod marked;
mod place;
mod placement;
mod ssa;
mod table;
mod tree;
mod variable;
mod writer;

pub use builder::Builder;
pub use code::Code;
pub use convention::Convention;
pub use details::Details;
pub use error::Error;
pub use frame::Frame;
pub use function::Function;
pub use instruction::{Instruction, Step};
pub(crate) use marked::Marked;
pub use place::{Derived, Local, Move, Place};
pub use placement::Placement;
pub use regalloc2::Block;
pub use table::{Activation, Site, Table};
pub use variable::{Locals, Operand, Type, Variable};
