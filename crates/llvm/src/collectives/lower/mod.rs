//! Turns an LLVM module into a [`Program`].
//!
//! It works on a copy in which LLVM has promoted local variables to SSA values, so optimised and
//! unoptimised IR look alike. That changes neither the calls nor their order, so a site's ordinal
//! also finds it in the original, which is left untouched.

mod instructions;
mod layout;
mod library;
mod mpi;
mod returns;

use std::ffi::CStr;

use inkwell::llvm_sys::LLVMOpcode;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::error::LLVMConsumeError;
use inkwell::llvm_sys::transforms::pass_builder::*;
use inkwell::module::Module;
use rustc_hash::FxHashMap;

use self::layout::Layout;
use super::catalog::{Collective, way_out};
use super::limits::{Cuts, Limit};
use super::op::Op;
use super::places::Places;
use super::program::*;
use crate::ir::Value;

/// How deep constant expressions and initialisers are followed.
const MAX_NESTING: u32 = 16;
/// How many scalars of one initialiser are kept. The rest count as unknown constants.
const MAX_SCALARS: usize = 256;

/// `module` must have been [`promoted`].
pub fn lower(module: &Module<'_>, cuts: &mut Cuts) -> Program {
    let layout = Layout::new(module);
    let is_open_mpi = Value::globals(module).any(|global| global.name().starts_with("ompi_"));
    let mut lowering = Lowering {
        program: Program::default(),
        handle_size: if is_open_mpi {
            layout.pointer_size()
        } else {
            4
        },
        is_open_mpi,
        layout,
        places: Places::new(module),
        attributes: Operand::Int(0),
        operands: FxHashMap::default(),
        blocks: FxHashMap::default(),
        phi_inputs: FxHashMap::default(),
        constructors: Vec::new(),
        random_state: Operand::Int(0),
        direct_sites: 0,
        function: Function::from_u32(0),
        block: Block::from_u32(0),
    };
    let functions = lowering.declare(module, cuts);
    for (value, function) in functions {
        lowering.define(value, function);
    }
    lowering.program
}

/// A copy of `original` with its local variables promoted, and no debug info but its lines.
pub fn promoted<'c>(original: &Module<'c>) -> Module<'c> {
    // SAFETY: the copy is ours.
    let module = unsafe { Module::new(LLVMCloneModule(original.as_mut_ptr())) };
    Value::functions(&module).for_each(|function| function.remove_attribute("optnone"));
    // Keeping every function's analyses to the end would cost more than the pass.
    run_passes(
        &module,
        c"strip-nonlinetable-debuginfo,function<eager-inv>(sroa<preserve-cfg>)",
    );
    module
}

pub fn run_passes(module: &Module<'_>, passes: &CStr) {
    // SAFETY: the options are disposed of after their one use.
    unsafe {
        let options = LLVMCreatePassBuilderOptions();
        let error = LLVMRunPasses(
            module.as_mut_ptr(),
            passes.as_ptr(),
            std::ptr::null_mut(),
            options,
        );
        LLVMDisposePassBuilderOptions(options);
        if !error.is_null() {
            LLVMConsumeError(error);
            unreachable!("LLVM 22 has the passes {passes:?}");
        }
    }
}

struct Lowering {
    program: Program,
    layout: Layout,
    places: Places,
    /// What each LLVM value became.
    operands: FxHashMap<Value, Operand>,
    /// Where each block of the current function starts.
    blocks: FxHashMap<Value, Block>,
    /// The values of the phis along each edge of the current function.
    phi_inputs: FxHashMap<(Value, Value), Vec<Value>>,
    /// The functions that run before `main`.
    constructors: Vec<Operand>,
    /// Stands for the seed that the C library keeps for `rand`.
    random_state: Operand,
    /// Stands for the values that MPI keeps as attributes.
    attributes: Operand,
    is_open_mpi: bool,
    /// The bytes in a communicator or any other handle of MPI but a file.
    handle_size: i64,
    /// How many direct calls of collectives have been met.
    direct_sites: usize,
    function: Function,
    /// The block being filled.
    block: Block,
}

impl Lowering {
    /// Makes an object for each function and global, and returns the functions that need a body.
    fn declare(&mut self, module: &Module<'_>, cuts: &mut Cuts) -> Vec<(Value, Function)> {
        let mut functions = Vec::new();
        for value in Value::functions(module) {
            let name = &*value.name();
            self.program.uses_openmp |= name.starts_with("__kmpc_");
            // A collective gets a body too, for the sake of calls through a pointer.
            if value.has_body() || Collective::named(name).is_some() || way_out(name).is_some() {
                let function = self.program.functions.push(FunctionData::default());
                self.add_global(value, ObjectData::untyped(Storage::Code(function)));
                functions.push((value, function));
                self.places.visit(value);
                self.program.sources.push(Source {
                    symbol: name.into(),
                    place: self.places.here(),
                });
                if name == "main" {
                    self.program.main = Some(function);
                }
            }
        }
        let mut hidden = || {
            self.program
                .objects
                .push(ObjectData::untyped(Storage::Global))
        };
        [self.random_state, self.attributes] =
            [hidden(), hidden()].map(|object| Operand::Address(object, 0));

        let mut initialised = Vec::new();
        for value in Value::globals(module) {
            if let Some(handle) = library::open_mpi_handle(&value.name()) {
                self.operands.insert(value, Operand::Int(handle));
                continue;
            }
            // SAFETY: the value is a global variable.
            let (ty, is_local) = unsafe {
                (
                    LLVMGlobalGetValueType(value.raw()),
                    LLVMIsThreadLocal(value.raw()) != 0,
                )
            };
            let initialiser = value.operands().next();
            let storage = match initialiser {
                _ if is_local => Storage::ThreadLocal,
                Some(_) => Storage::Global,
                None => Storage::Outside(0),
            };
            let object = self.add_global(value, self.layout.object(storage, ty));
            initialised.extend(initialiser.map(|constant| (value, object, constant)));
        }
        for (value, object, constant) in initialised {
            let mut scalars = Vec::new();
            self.flatten(constant, 0, MAX_NESTING, &mut scalars);
            let is_code = |&address: &Operand| self.program.function_at(address).is_some();
            if scalars.len() >= MAX_SCALARS && scalars.iter().any(|scalar| is_code(&scalar.2)) {
                self.blame_users(value, cuts);
            }
            if value.name() == "llvm.global_ctors" {
                self.constructors = scalars
                    .iter()
                    .map(|scalar| scalar.2)
                    .filter(is_code)
                    .collect();
            }
            self.program.objects[object].initial = scalars;
        }
        functions
    }

    /// Records that the functions which use the table `global` may call more than we know.
    fn blame_users(&self, global: Value, cuts: &mut Cuts) {
        let users = global.referrers().into_iter().map(|used| used.user);
        for user in users.filter(|user| user.is_instruction()) {
            let address = self.operands.get(&user.function());
            if let Some(function) = address.and_then(|&address| self.program.function_at(address)) {
                cuts.add(Limit::Initialiser, function);
            }
        }
    }

    fn add_global(&mut self, value: Value, data: ObjectData) -> Object {
        let object = self.program.objects.push(data);
        self.operands.insert(value, Operand::Address(object, 0));
        object
    }

    fn flatten(
        &mut self,
        constant: Value,
        at: i64,
        depth: u32,
        into: &mut Vec<(i64, i64, Operand)>,
    ) {
        let ty = constant.ty();
        if constant.is_null() || !layout::is_aggregate(ty) {
            into.push((at, self.layout.size(ty), self.operand(constant)));
            return;
        }
        for index in 0..if depth == 0 { 0 } else { MAX_SCALARS as u32 } {
            // SAFETY: the value is a constant; past its last element the answer is null.
            let element = unsafe { Value::new(LLVMGetAggregateElement(constant.raw(), index)) };
            let Some(element) = element.filter(|_| into.len() < MAX_SCALARS) else {
                break;
            };
            let (offset, _) = self.layout.element(ty, index.into());
            self.flatten(element, at.saturating_add(offset), depth - 1, into);
        }
    }

    fn define(&mut self, value: Value, function: Function) {
        let first = self.program.blocks.len();
        self.function = function;
        self.places.visit(value);
        self.block = self.add_block();
        let params = value.arguments();
        self.program.blocks[self.block].params =
            params.iter().map(|&param| self.var(param)).collect();
        if value.has_body() {
            self.body(value);
        } else {
            let result = self.program.vars.push(());
            self.library_call(None, Some(value), &params, result);
            self.end(End::Return(Operand::Var(result), Operand::Int(RETURNS)));
        }
        self.program.functions[function].blocks = first..self.program.blocks.len();
        // The body that we made for a collective is not something that outsiders call.
        self.program.functions[function].is_root = value.has_body();
    }

    fn body(&mut self, value: Value) {
        self.blocks = FxHashMap::default();
        self.phi_inputs = FxHashMap::default();
        for block in value.blocks() {
            let start = self.add_block();
            self.blocks.insert(block, start);
            let phis = block
                .contents()
                .take_while(|i| i.opcode() == Some(LLVMOpcode::LLVMPHI));
            for (position, phi) in phis.enumerate() {
                let param = self.var(phi);
                self.program.blocks[start].params.push(param);
                for (index, input) in phi.operands().enumerate() {
                    // SAFETY: a phi has an incoming block for each operand.
                    let from = unsafe {
                        Value::new(LLVMBasicBlockAsValue(LLVMGetIncomingBlock(
                            phi.raw(),
                            index as u32,
                        )))
                    };
                    let inputs = self
                        .phi_inputs
                        .entry((from.unwrap_or(block), block))
                        .or_default();
                    // A switch may name one successor several times.
                    inputs.resize(position + 1, input);
                }
            }
        }
        if self.program.main == Some(self.function) {
            for constructor in std::mem::take(&mut self.constructors) {
                let result = self.program.vars.push(());
                self.emit_call(constructor, Vec::new(), result, None, false);
            }
        }
        for (index, block) in value.blocks().enumerate() {
            if index == 0 {
                self.end(End::Jump(self.blocks[&block], Vec::new()));
            }
            self.block = self.blocks[&block];
            for instruction in block.contents() {
                self.places.visit(instruction);
                self.instruction(block, instruction);
            }
        }
    }

    fn add_block(&mut self) -> Block {
        self.program.add_block(self.function, self.function, 0)
    }

    fn emit(&mut self, inst: Inst) {
        self.program.blocks[self.block].insts.push(inst);
    }

    fn end(&mut self, end: End) {
        self.program.blocks[self.block].end = end;
    }

    fn emit_call(
        &mut self,
        callee: Operand,
        args: Vec<Operand>,
        result: Var,
        unwind: Option<Block>,
        forks: bool,
    ) {
        let (outcome, place) = (self.program.vars.push(()), self.places.here());
        self.emit(Inst::Call(Box::new(Call {
            callee,
            args,
            result,
            outcome,
            unwind,
            forks,
            place,
        })));
    }

    fn compute_into(&mut self, to: Var, op: Op, bits: u32, args: &[Operand]) {
        let place = (op == Op::Select).then(|| self.places.here());
        self.emit(Inst::Compute {
            to,
            op,
            bits,
            args: args.into(),
            place,
        });
    }

    fn compute(&mut self, op: Op, bits: u32, args: &[Operand]) -> Operand {
        let to = self.program.vars.push(());
        self.compute_into(to, op, bits, args);
        Operand::Var(to)
    }

    fn assign(&mut self, to: Var, base: Operand) {
        self.emit(Inst::Offset {
            to,
            base,
            bytes: 0,
            indices: Operands::new(),
        });
    }

    fn allocate(&mut self, data: ObjectData) -> Operand {
        let (to, object) = (self.program.vars.push(()), self.program.objects.push(data));
        self.emit(Inst::Allocate { to, object });
        Operand::Var(to)
    }

    fn load(&mut self, address: Operand, extent: Extent) -> Operand {
        let to = self.program.vars.push(());
        self.emit(Inst::Load {
            to,
            address,
            extent,
            is_pointer: false,
        });
        Operand::Var(to)
    }

    fn store(&mut self, address: Operand, extent: Extent, value: Operand, write: Write) {
        self.emit(Inst::Store {
            address,
            extent,
            value,
            write,
        });
    }

    /// The variable for an instruction or a parameter.
    fn var(&mut self, value: Value) -> Var {
        let vars = &mut self.program.vars;
        match *self
            .operands
            .entry(value)
            .or_insert_with(|| Operand::Var(vars.push(())))
        {
            Operand::Var(var) => var,
            _ => unreachable!("only constants become other operands"),
        }
    }

    fn operand(&mut self, value: Value) -> Operand {
        if value.is_instruction() || value.is_argument() {
            return Operand::Var(self.var(value));
        }
        self.constant(value, MAX_NESTING)
    }

    fn constant(&mut self, value: Value, depth: u32) -> Operand {
        if let Some(int) = value.as_int().or(value.is_null().then_some(0)) {
            return Operand::Int(int);
        }
        if let Some(&known) = self.operands.get(&value) {
            return known;
        }
        let inner = value
            .operands()
            .next()
            .filter(|_| value.is_expression() || value.aliasee().is_some());
        let inner = inner
            .filter(|_| depth > 0)
            .map(|inner| self.constant(inner, depth - 1));
        let operand = match (value.operation(), inner) {
            (Some(LLVMOpcode::LLVMGetElementPtr), Some(Operand::Address(object, offset))) => {
                Operand::Address(object, offset.saturating_add(self.layout.offset(value).0))
            }
            (opcode, Some(inner)) if opcode.is_none_or(instructions::keeps_value) => inner,
            _ => Operand::Constant(self.operands.len() as u32),
        };
        self.operands.insert(value, operand);
        operand
    }
}
