//! Wasmtime without a compiler, small enough to cross-build. It reads a JSON list of jobs from
//! standard input, and prints a JSON list of how each ended.

use tracera_runner::job;

fn main() -> anyhow::Result<()> {
    let jobs: Vec<job::Job> = serde_json::from_reader(std::io::stdin().lock())?;
    let endings = jobs.iter().map(job::Job::execute);
    let endings = endings.collect::<anyhow::Result<Vec<_>>>()?;
    Ok(serde_json::to_writer(std::io::stdout().lock(), &endings)?)
}
