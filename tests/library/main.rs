//! The library's tests by topic, in one program so that the generic code is compiled once.

mod checker;
mod contract;
mod jit;
mod malformed;
mod marks;
mod quality;
mod reasons;
mod resources;
mod second_try;
mod traces;
