//! Holds a copy to its bandwidth.

use std::time::{Duration, Instant};

/// The bytes a second that each of `tasks` may read, so that those which run at once on `cores` read `bandwidth`.
pub(super) fn share(bandwidth: u64, cores: usize, tasks: usize) -> f64 {
    bandwidth as f64 / cores.min(tasks) as f64
}

/// Spaces out the reads of one task.
pub(super) struct Pace {
    rate: f64,
    /// When the bytes read so far are paid for.
    paid: Instant,
}

impl Pace {
    pub(super) fn new(rate: f64, now: Instant) -> Self {
        Self { rate, paid: now }
    }

    /// When a chunk of `bytes` that has just been read may be passed on.
    pub(super) fn turn(&mut self, bytes: usize, now: Instant) -> Instant {
        // Time spent on the chunk counts towards its turn, but an idle spell earns no burst.
        self.paid = (self.paid + Duration::from_secs_f64(bytes as f64 / self.rate)).max(now);
        self.paid
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn the_tasks_that_run_at_once_read_the_bandwidth_between_them() {
        for (cores, tasks) in [(1, 9), (4, 2), (4, 16)] {
            let (start, running) = (Instant::now(), cores.min(tasks));
            let mut pace = Pace::new(share(8 * MIB as u64, cores, tasks), start);
            // Each reads its part of 64 MiB, from a store that takes 10 ms for a chunk.
            let end = (0..64 / running).fold(start, |now, _| pace.turn(MIB, now + Duration::from_millis(10)));
            assert_eq!(end - start, Duration::from_secs(8), "{tasks} tasks on {cores} cores");
        }
    }

    #[test]
    fn files_read_side_by_side_share_the_rate_and_a_pause_earns_no_burst() {
        let start = Instant::now();
        let mut pace = Pace::new(MIB as f64, start);
        let mut turn_at = |second| (pace.turn(MIB, start + Duration::from_secs(second)) - start).as_secs();
        assert_eq!([0, 0, 0, 60, 60, 60].map(&mut turn_at), [1, 2, 3, 60, 61, 62]);
    }
}
