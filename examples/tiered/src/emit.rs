//! Turns tracera's steps into machine code, and notes what the runtime must know of each safepoint
//! and guard.
//!
//! The runtime sees only frames. So before it is called, the registers that matter to it are
//! *parked* in the frame's own space, under the number of the [`Site`], which is its top word.

use crate::bytecode::{Binary, Test};
use crate::machine::{self, Assembler, SCRATCH};
use crate::runtime::{self, Site};
use crate::vm::Vm;
use dynasmrt::{DynamicLabel, DynasmLabelApi, ExecutableBuffer};
use tracera::jit::{Builder, Code, Frame, Instruction, Place, Step};
use tracera::target::Target;

/// The site's number, and room to park every register.
const OWN_SPACE: u32 = 8 * 64;

/// What the compiler attaches to each instruction. A result is the first operand.
#[derive(Clone, Copy, Debug)]
pub enum Ins {
    Binary(Binary),
    ToFloat,
    /// At this offset from the second operand.
    Load(u32),
    Store(u32),
    /// A guard, with the op at which the interpreter takes over if it fails.
    AddOrExit(usize),
    ExitIfNull(usize),
    FramePointer,
    /// Calls the code whose address is stored at this address.
    Call(u64),
    /// Goes to the first target if the test holds.
    If(Test),
    /// Makes an object, and goes to the second target if there was no room for it.
    Bump,
    Return,
}

fn host() -> Target {
    Target::host().expect("this example is built for x86-64 and aarch64 only")
}

/// A builder for functions that [`emit`] can handle.
pub fn builder() -> Builder<Ins> {
    let mut builder = Builder::new(host());
    builder.reserve(SCRATCH);
    builder.stack_space(OWN_SPACE);
    builder
}

/// `function` is what `code` was compiled from, or none for the code that Rust calls.
pub fn emit(vm: &Vm, function: Option<usize>, code: &Code<Ins>) -> ExecutableBuffer {
    let mut a = Assembler::new().expect("memory for code");
    let labels: Vec<_> = (0..code.num_blocks())
        .map(|_| a.new_dynamic_label())
        .collect();
    let mut emitter = Emitter {
        a,
        vm,
        function,
        frame: code.frame(),
        labels,
        exits: Vec::new(),
    };
    machine::enter(&mut emitter.a, code.frame().size());
    for step in code.frame().saves().map(Step::Move).chain(code.steps()) {
        let (a, labels) = (&mut emitter.a, &emitter.labels);
        match step {
            Step::Label(block) => a.dynamic_label(labels[block.index()]),
            Step::Move(copy) => machine::mov(a, copy.from, copy.to, copy.bytes),
            Step::Jump(block) => machine::jump(a, labels[block.index()]),
            Step::Inst(inst) => emitter.inst(&inst),
        }
    }
    for (label, pc, state) in std::mem::take(&mut emitter.exits) {
        emitter.exit(label, pc, state);
    }
    emitter
        .a
        .finalize()
        .expect("nothing else uses the code yet")
}

struct Emitter<'a> {
    a: Assembler,
    vm: &'a Vm,
    function: Option<usize>,
    frame: &'a Frame,
    /// By block.
    labels: Vec<DynamicLabel>,
    /// The guards, whose exits come after all blocks.
    exits: Vec<(DynamicLabel, usize, Vec<Place>)>,
}

impl Emitter<'_> {
    fn inst(&mut self, inst: &Instruction<Ins>) {
        match *inst.op {
            Ins::Call(cell) => {
                let parked = self.park(inst.references, None);
                machine::call(&mut self.a, cell);
                for (&place, parked) in inst.references.iter().zip(parked) {
                    if parked != place {
                        self.mov(parked, place);
                    }
                }
            }
            Ins::Return => self.leave(),
            _ => machine::inst(&mut self.a, inst),
        }
        if let Ins::AddOrExit(pc) | Ins::ExitIfNull(pc) = *inst.op {
            let exit = self.a.new_dynamic_label();
            machine::jump_if(&mut self.a, *inst.op, true, exit);
            self.exits.push((exit, pc, inst.state.into()));
        }
        if let [yes, no] = *inst.targets {
            let holds = inst.next != Some(yes);
            let (first, second) = if holds { (yes, no) } else { (no, yes) };
            machine::jump_if(&mut self.a, *inst.op, holds, self.labels[first.index()]);
            if inst.next != Some(second) {
                machine::jump(&mut self.a, self.labels[second.index()]);
            }
        }
    }

    /// Lets the interpreter finish the call from `pc`, and returns its result.
    fn exit(&mut self, label: DynamicLabel, pc: usize, state: Vec<Place>) {
        self.a.dynamic_label(label);
        self.park(&state, Some(pc));
        let (this, arguments) = (self.vm as *const Vm as u64, host().argument_regs());
        self.mov(Place::Constant(this), Place::Reg(arguments[0]));
        machine::frame_pointer(&mut self.a, arguments[1].hw_enc() as u8);
        machine::call(&mut self.a, runtime::resume());
        machine::copy_result_to_float(&mut self.a);
        self.leave();
    }

    /// Makes a site of `places`, and returns where they are once the registers are parked.
    fn park(&mut self, places: &[Place], resume_at: Option<usize>) -> Vec<Place> {
        let mut parked = places.to_vec();
        let registers = parked
            .iter_mut()
            .filter(|place| matches!(place, Place::Reg(_)));
        for (place, offset) in registers.zip((self.frame.space()..).step_by(8)) {
            self.mov(*place, Place::Stack(offset));
            *place = Place::Stack(offset);
        }
        let number = self.vm.native.add_site(Site {
            function: self.function,
            frame_size: self.frame.size(),
            places: parked.clone(),
            resume_at,
        });
        let top = Place::Stack(self.frame.size() - 8);
        self.mov(Place::Constant(number), Place::Reg(SCRATCH));
        self.mov(Place::Reg(SCRATCH), top);
        parked
    }

    fn mov(&mut self, from: Place, to: Place) {
        machine::mov(&mut self.a, from, to, 8);
    }

    fn leave(&mut self) {
        for restore in self.frame.restores() {
            machine::mov(&mut self.a, restore.from, restore.to, restore.bytes);
        }
        machine::leave(&mut self.a);
    }
}
