//! Tells an operator that tracera is in effect in a process, and what it has done there.
//!
//! A process may be killed, or be a forked worker that runs no exit hooks. So each process says who
//! allocates as soon as it compiles, and its file in the report's folder is current after every function.

use super::environment::{self, Destination};
use super::identity::{BUILD, VERSION};
use super::lock::lock;
use super::totals::Totals;
use crate::Options;
use regalloc2::socket::BUILTIN_VERSION;
use std::io::Write;
use std::string::{String, ToString};
use std::sync::{LazyLock, Mutex, Once, OnceLock};
use std::vec::Vec;
use std::{format, fs, io, process};

static HOST: OnceLock<String> = OnceLock::new();

static REPORT: LazyLock<Option<(Destination, Mutex<Progress>)>> = LazyLock::new(|| {
    // A wrong folder is to be found now, and not on the day that it is needed.
    environment::capture_folder();
    let destination = environment::report()?;
    regalloc2::exit::at_exit(finish);
    Some((destination, Mutex::new(Progress::of(process::id()))))
});

/// What one process has done and said.
struct Progress {
    process: u32,
    totals: Totals,
    /// The lines that say who allocates: tracera's, then Ion's.
    notices: [Option<String>; 2],
    /// The size of its file so far.
    written: usize,
}

impl Progress {
    fn of(process: u32) -> Self {
        Self {
            process,
            totals: Totals::default(),
            notices: [None, None],
            written: 0,
        }
    }

    fn summary(&self) -> String {
        format!("{}: {}, process: {}", name(), self.totals, self.process)
    }

    /// Overwrites the file in one write, and never with less, so that it is whole however the process ends.
    /// It is not held open, since daemons close files that they do not know.
    fn save(&mut self, destination: &Destination) {
        let Destination::Folder(folder) = destination else {
            return;
        };
        let mut text = String::new();
        for notice in self.notices.iter().flatten() {
            text += &format!("{notice}\n");
        }
        text += &self.summary();
        text += &" ".repeat(self.written.saturating_sub(text.len() + 1));
        text += "\n";
        let path = folder.join(format!("tracera-{}.txt", self.process));
        let mut file = fs::File::options();
        let file = file.write(true).create(true).truncate(self.written == 0);
        if let Err(error) = file
            .open(&path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
        {
            static WARNED: Once = Once::new();
            let path = path.display();
            WARNED.call_once(|| say(&format!("tracera: warning: cannot write {path}: {error}")));
        }
        self.written = text.len();
    }
}

pub(super) fn start(host: &str) {
    HOST.get_or_init(|| format!(" in {host}"));
    update(|progress, destination| progress.save(destination));
}

pub(super) fn tracera_allocates(options: &Options) {
    static LOGGED: Once = Once::new();
    announce(0, &LOGGED, || {
        let (given, usual) = (options.to_string(), Options::default().to_string());
        let pairs = given.split(',').zip(usual.split(','));
        let changed: Vec<_> = pairs
            .filter(|pair| pair.0 != pair.1)
            .map(|pair| pair.0)
            .collect();
        let options = match changed.is_empty() {
            true => "the default options".into(),
            false => changed.join(","),
        };
        format!(
            "is in effect in process {}: build {BUILD}, with {options}",
            process::id()
        )
    });
}

pub(super) fn ion_allocates() {
    static LOGGED: Once = Once::new();
    announce(1, &LOGGED, || {
        let process = process::id();
        format!("is switched off in process {process}: regalloc2 {BUILTIN_VERSION} allocates")
    });
}

fn announce(which: usize, logged: &Once, state: impl Fn() -> String) {
    let notice = || format!("{} {}", name(), state());
    logged.call_once(|| log::info!(target: "tracera", "{}", notice()));
    update(|progress, destination| {
        if progress.notices[which].is_none() {
            let notice = progress.notices[which].insert(notice());
            match destination {
                Destination::StandardError => say(notice),
                Destination::Folder(_) => progress.save(destination),
            }
        }
    });
}

pub(super) fn add(done: &Totals) {
    update(|progress, destination| {
        progress.totals.add(done);
        progress.save(destination);
    });
}

/// Whether the report goes to standard error, where it has news at once.
pub(super) fn is_printed() -> bool {
    matches!(*REPORT, Some((Destination::StandardError, _)))
}

fn update(change: impl FnOnce(&mut Progress, &Destination)) {
    if let Some((destination, progress)) = &*REPORT {
        let (mut progress, process) = (lock(progress), process::id());
        // A forked child reports its own functions only.
        if progress.process != process {
            *progress = Progress::of(process);
        }
        change(&mut progress, destination);
    }
}

extern "C" fn finish() {
    if let Some((Destination::StandardError, progress)) = &*REPORT {
        let progress = lock(progress);
        if progress.process == process::id() {
            say(&progress.summary());
        }
    }
}

fn name() -> String {
    format!("tracera {VERSION}{}", HOST.get().map_or("", |host| host))
}

/// In one write, so that the lines of several processes do not mix. A closed stream is ignored.
pub(super) fn say(line: &str) {
    _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
