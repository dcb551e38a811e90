//! The driver of a fault round, which is a process of its own so that it can be killed.

use howdah::{Context, Data, Output, Rdd, Shared, TaskContext};
use howdah_integration::eventually;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The first argument that makes this program a round's driver.
pub(crate) const DRIVER: &str = "fault-driver";
pub(super) const STAGES: usize = 4;
const PARTITIONS: usize = 8;
const RECORDS: u64 = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Job {
    /// Has every operator whose records depend on their order. Its answer has one order too.
    Steady,
    /// Deals its records differently each time that a task runs.
    Erratic,
}

/// Holds a stage in mid-course, so that a fault lands within it on any machine.
pub(super) struct Barrier(PathBuf);

impl Barrier {
    pub(super) fn of(folder: &Path, stage: usize) -> Self {
        Self(folder.join(stage.to_string()))
    }

    /// Lets `passing` tasks of the stage through, and holds all later ones.
    pub(super) fn close_after(&self, passing: usize) {
        std::fs::create_dir_all(self.0.join("held")).unwrap();
        (0..passing).for_each(|ticket| std::fs::write(self.0.join(ticket.to_string()), "").unwrap());
        std::fs::write(self.0.join("closed"), "").unwrap();
    }

    pub(super) fn open(&self) {
        std::fs::remove_file(self.0.join("closed")).unwrap();
    }

    /// The process that runs the held task of the executor on `host`.
    pub(super) fn holder_on(&self, host: &str) -> Option<i32> {
        std::fs::read_to_string(self.0.join("held").join(host)).ok()?.parse().ok()
    }

    fn pass(&self) {
        let is_open = || !self.0.join("closed").exists();
        if is_open() || (0..PARTITIONS).any(|ticket| std::fs::remove_file(self.0.join(ticket.to_string())).is_ok()) {
            return;
        }
        let task = TaskContext::get().unwrap();
        std::fs::write(self.0.join("held").join(task.host()), std::process::id().to_string()).unwrap();
        eventually("the barrier opened", || is_open() || task.is_interrupted());
    }
}

fn held<T: Data>(rdd: &Rdd<T>, barriers: Shared<PathBuf>, stage: usize) -> Rdd<T> {
    let stage = rdd.context().share(stage).unwrap();
    rdd.map_partitions(move |records| {
        Barrier::of(&barriers, *stage).pass();
        records
    })
}

impl Job {
    fn rdd(self, context: &Context, barriers: &Path) -> Rdd<u64> {
        let barriers = context.share(barriers.to_owned()).unwrap();
        let numbers = held(&context.range(0..RECORDS, PARTITIONS), barriers, 0);
        if self == Self::Erratic {
            let scattered = numbers.map(|x| (rand::random::<u32>(), x)).partition_by(PARTITIONS).values().cache();
            let dealt = held(&scattered, barriers, 1).map_partitions(HashSet::<u64>::from_iter).repartition(PARTITIONS);
            return held(&held(&dealt, barriers, 2).repartition(PARTITIONS), barriers, 3);
        }
        let sums = numbers.map(|x| (x % 300, x)).reduce_by_key(|a, b| a + b).cache();
        let dealt = held(&sums.keys(), barriers, 1).sample(true, 2.0, 1).repartition(PARTITIONS);
        let joined = held(&dealt, barriers, 2).zip_with_unique_id().join(&sums);
        held(&joined, barriers, 3).map(|(key, (id, sum))| key * id + sum)
    }

    pub(super) fn is_answer(self, mut lines: Vec<u64>) -> bool {
        static STEADY: LazyLock<Vec<u64>> =
            LazyLock::new(|| Job::Steady.rdd(&Context::local(2), Path::new("/nonexistent")).collect().unwrap());
        if self == Self::Steady {
            return lines == *STEADY;
        }
        lines.sort_unstable();
        lines.into_iter().eq(0..RECORDS)
    }
}

/// Takes the job's name, the folder of barriers and the output.
pub(crate) fn drive() -> howdah::Result<()> {
    let context = howdah::init()?;
    let [_, job, barriers, output] = context.args() else { panic!("wrong arguments: {:?}", context.args()) };
    let job = if job == "Steady" { Job::Steady } else { Job::Erratic };
    let total = context.accumulator(0u64);
    let counted = job.rdd(&context, Path::new(barriers)).map(move |x| {
        total.add(x);
        x
    });
    counted.save_as_text_file(Output::new(output).overwrite(true))?;
    std::fs::write(Path::new(barriers).join("total"), total.value().to_string())?;
    Ok(())
}
