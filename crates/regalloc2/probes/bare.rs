//! A library without `std`. If anything brings that in, its panic handler clashes with this one.

#![no_std]

use regalloc2::{Function, MachineEnv};

pub fn allocates(function: &impl Function, env: &MachineEnv) -> bool {
    regalloc2::socket::current().is_none()
        && regalloc2::run(function, env, &Default::default()).is_ok()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
