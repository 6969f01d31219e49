//! The regex crate: compiles patterns, and searches and rewrites a log with them.
#![no_main]

use regex::Regex;

#[unsafe(no_mangle)]
extern "C" fn _start() {
    drivers::start(program);
}

const PATTERNS: [&str; 6] = [
    r"(\w+)@(\w+)\.(?:com|org)",
    r"(\d{1,3})\.(\d{1,3})\.\d{1,3}\.\d{1,3}",
    r"(?i)\b(the|and|not|one|tea)(\w*)",
    r#""(GET|POST) ([^ ]*)""#,
    r"(?m)^(\d+)-(\d+)-\d+",
    r"([a-z]+?)(ing|ed|est) ",
];

fn program(run: &mut drivers::Run, work: u32) {
    let lines = "$-$-$ $.$.$.$ \"GET /%/%\" % % %\n$-$-$ %@%.org % % % %\n";
    let log = run.fill(&lines.repeat(600));
    for pattern in (0..work).flat_map(|_| PATTERNS) {
        let regex = Regex::new(pattern).unwrap();
        let found = regex.find_iter(&log).count();
        assert!(found > 0);
        run.absorb((found, regex.replace_all(&log, "$2:$1")));
    }
}
