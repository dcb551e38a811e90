//! Placement and grouping through the public API, on a clock that the tests move.

mod allocating;
mod grouping;
mod placement_properties;
mod placement_rules;

use howdah_locality::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// An executor whose id is also its host's name.
fn site(id: &str) -> ExecutorSite {
    ExecutorSite { id: id.into(), names: vec![id.into()] }
}

/// A host in the rack named by its first letter.
fn host(name: &str) -> Host {
    Host { rack: Some(name[..1].into()), ..Host::named(name) }
}
