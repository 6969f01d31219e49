//! Keeps tracera's code apart in Wasmtime's compilation cache.
//!
//! Wasmtime's commands make their engines in private, and take the cache's folder only from a file
//! named by `-C cache-config`. So the user's settings are written to a new file with another folder,
//! and the arguments are parsed again as if that flag had come last.

use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};
use regalloc2::tracera::cranelift::environment_cache_key;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use wasmtime::error::Context;
use wasmtime::{CacheConfig, Result};
use wasmtime_cli_flags::CommonOptions;

/// What `CommonOptions` calls the argument `-C`.
const CODEGEN: &str = "codegen_raw";

/// The arguments to act on in place of `given`, and a file that must stay open meanwhile.
pub fn keep_apart(parser: Command, given: ArgMatches) -> Result<(ArgMatches, Option<File>)> {
    let name = given.subcommand_name();
    let flags = given.subcommand().map_or(&given, |(_, flags)| flags);
    // The other commands never look in the cache. `hot-blocks` hands its flags to a child, which could not
    // open the file.
    if !matches!(name, None | Some("run" | "serve" | "wast" | "wizer")) {
        return Ok((given, None));
    }
    let mut options = CommonOptions::from_arg_matches(flags)?;
    // This merges the flags with the file of `--config`.
    options.config(None)?;
    if options.codegen.cache == Some(false) {
        return Ok((given, None));
    }
    let mut cache = CacheConfig::from_file(options.codegen.cache_config.as_deref().map(Path::new))?;
    let shared = cache.directory().context("the cache has no folder")?;
    cache.with_directory(shared.join(environment_cache_key()));
    let file = save(&cache).context("cannot set up the cache; `-C cache=n` does without it")?;

    let values = flags.get_raw(CODEGEN).into_iter().flatten();
    let last = format!("cache-config=/dev/fd/{}", file.as_raw_fd());
    let values = values.map(OsString::from).chain([last.into()]).collect();
    let parser = match name {
        Some(name) => parser.mut_subcommand(name, |command| with_codegen(command, values)),
        None => with_codegen(parser, values),
    };
    Ok((parser.try_get_matches()?, Some(file)))
}

/// Makes `values` those of `-C`, whatever the arguments say.
fn with_codegen(command: Command, values: Vec<OsString>) -> Command {
    let ignored = Arg::new("ignored").short('C').long("codegen");
    command
        .mut_arg(CODEGEN, |arg| {
            arg.short('\0').long("\0").default_values(values)
        })
        .arg(ignored.action(ArgAction::Append))
}

/// Writes the settings to a file without a name, which is gone however the process ends.
fn save(cache: &CacheConfig) -> Result<File> {
    let folder = cache.directory().and_then(|folder| folder.to_str());
    let folder = folder.context("the name of its folder is not UTF-8")?;
    let seconds = |time: std::time::Duration| format!("{}s", time.as_secs());
    let settings = toml::toml! {
        [cache]
        directory = folder
        worker-event-queue-size = (cache.worker_event_queue_size().to_string())
        baseline-compression-level = (cache.baseline_compression_level())
        optimized-compression-level = (cache.optimized_compression_level())
        optimized-compression-usage-counter-threshold = (cache.optimized_compression_usage_counter_threshold().to_string())
        cleanup-interval = (seconds(cache.cleanup_interval()))
        optimizing-compression-task-timeout = (seconds(cache.optimizing_compression_task_timeout()))
        allowed-clock-drift-for-files-from-future = (seconds(cache.allowed_clock_drift_for_files_from_future()))
        file-count-soft-limit = (cache.file_count_soft_limit().to_string())
        files-total-size-soft-limit = (cache.files_total_size_soft_limit().to_string())
        file-count-limit-percent-if-deleting = (format!("{}%", cache.file_count_limit_percent_if_deleting()))
        files-total-size-limit-percent-if-deleting = (format!("{}%", cache.files_total_size_limit_percent_if_deleting()))
    };
    let mut file = tempfile::tempfile()?;
    file.write_all(settings.to_string().as_bytes())?;
    file.rewind()?;
    Ok(file)
}
