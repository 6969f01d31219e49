//! syn and prettyplease: parse Rust source into a tree, print it, and drop it.
#![no_main]

#[unsafe(no_mangle)]
extern "C" fn _start() {
    drivers::start(program);
}

fn program(run: &mut drivers::Run, work: u32) {
    let sources = [
        include_str!("../../../rust/collections.rs"),
        include_str!("../../../rust/parser.rs"),
    ];
    for source in (0..work).flat_map(|_| sources) {
        run.absorb(prettyplease::unparse(&syn::parse_file(source).unwrap()));
    }
}
