//! A library without `std`. If anything brings that in, its panic handler clashes with this one.

#![no_std]

pub fn is_plugged() -> bool {
    regalloc2::socket::current().is_some()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
