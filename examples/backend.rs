//! The smallest whole back end: it prints one function as aarch64 assembly.
//!
//!     cargo run -p tracera --example backend
//!
//! examples/tiered goes on to run machine code, with guards and a collector.

use tracera::jit::{Builder, Error, Function, Move, Place, Step, Type::I64};
use tracera::regalloc2::PReg;
use tracera::{Allocator, target::Target};

/// `a, b = 0, 1; while n != 0 { a, b, n = b, a + b, n - 1 }; square(a) + b`
///
/// Each instruction is its own text, in which `$0` stands for the first operand.
fn build() -> Result<Function<&'static str>, Error> {
    let mut f = Builder::new(Target::Aarch64);
    let [n, a, b, sum] = [I64; 4].map(|ty| f.variable(ty));
    let [header, body, exit] = [(); 3].map(|()| f.block());
    f.arguments(&[n]);
    f.constant(a, 0);
    f.constant(b, 1);

    f.enter(header);
    f.branch("cbz $0,", &[n.read()], &[exit, body]);

    f.start(body);
    f.inst("add $0, $1, $2", &[sum.write(), a.read(), b.read()]);
    f.inst("sub $0, $1, 1", &[n.write(), n.read()]);
    f.copy(a, b);
    f.copy(b, sum);
    f.jump(header);

    f.start(exit);
    f.call("bl square", &[], &[a], &[a]);
    f.inst("add $0, $1, $2", &[sum.write(), a.read(), b.read()]);
    f.ret("ret", &[sum]);
    f.finish()
}

fn register(reg: PReg) -> &'static str {
    Target::Aarch64.reg_name(reg).expect("an aarch64 register")
}

fn print_move(copy: Move) {
    match (copy.from, copy.to) {
        (Place::Reg(from), Place::Reg(to)) => {
            println!("  mov {}, {}", register(to), register(from))
        }
        (Place::Constant(bits), Place::Reg(to)) => println!("  ldr {}, ={bits}", register(to)),
        (Place::Stack(at), Place::Reg(to)) => println!("  ldr {}, [sp, {at}]", register(to)),
        (Place::Reg(from), Place::Stack(at)) => println!("  str {}, [sp, {at}]", register(from)),
        _ => unreachable!("a move has a register at one end"),
    }
}

fn main() -> Result<(), Error> {
    let function = build()?;
    let code = function.compile(&mut Allocator::default())?;
    let frame = code.frame();

    println!(".global fibonacci\nfibonacci:");
    println!("  stp x29, x30, [sp, -16]!\n  mov x29, sp");
    println!("  sub sp, sp, {}", frame.size());
    frame.saves().for_each(print_move);
    for step in code.steps() {
        match step {
            Step::Label(block) => println!(".L{}:", block.index()),
            Step::Move(copy) => print_move(copy),
            Step::Jump(block) => println!("  b .L{}", block.index()),
            Step::Inst(inst) if *inst.op == "ret" => {
                frame.restores().for_each(print_move);
                println!("  mov sp, x29\n  ldp x29, x30, [sp], 16\n  ret");
            }
            Step::Inst(inst) => {
                let mut text = inst.op.to_string();
                for index in 0..inst.places.len() {
                    text = text.replace(&format!("${index}"), &format!("x{}", inst.reg(index)));
                }
                if let [taken, other] = *inst.targets {
                    text += &format!(" .L{}", taken.index());
                    if inst.next != Some(other) {
                        text += &format!("\n  b .L{}", other.index());
                    }
                }
                println!("  {text}");
            }
        }
    }
    Ok(())
}
