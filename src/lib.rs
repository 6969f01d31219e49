//! A trace-based register allocator.
#![no_std]
