//! Tests of the cluster, with a toy worker. This program runs again as each scheduler, executor, child and doomed driver.

mod access;
mod failures;
mod harness;
mod launching;
mod pauses;
mod plugin;
mod roles;
mod sql;
mod stages;
mod toy;
mod tpch;
mod wire;

use std::process::ExitCode;
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};

/// Turns a hang into a failure.
const TEST_TIMEOUT: Duration = Duration::from_secs(300);

macro_rules! trials {
    ($($module:ident :: { $($test:ident),* $(,)? }),* $(,)?) => {
        vec![$($(Trial::test(concat!(stringify!($module), "::", stringify!($test)), || {
            Ok(runtime().block_on(async { tokio::time::timeout(TEST_TIMEOUT, $module::$test()).await })?)
        })),*),*]
    };
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
}

fn main() -> ExitCode {
    if howdah_protocol::child::is_child() {
        runtime().block_on(howdah_protocol::child::serve(toy::Toy::start));
    }
    if let Ok(role) = std::env::var(harness::ROLE) {
        return runtime().block_on(roles::play(&role));
    }
    if let Ok(args) = std::env::var(plugin::OWN_CLUSTER) {
        runtime().block_on(plugin::own_cluster::run(args.split(' ').map(str::to_owned).collect())).unwrap();
        return ExitCode::SUCCESS;
    }
    let mut trials = trials![
        failures::{
            a_frozen_scheduler_ends_streams_with_an_error,
            a_frozen_executor_is_given_up_and_rejoins,
            a_busy_executor_is_kept,
            a_killed_executor_loses_only_its_running_tasks,
            a_killed_driver_frees_its_slots_and_ends_its_application,
            executors_wait_for_their_scheduler_and_rejoin_a_new_one,
            an_executor_gives_up_a_scheduler_that_stays_away,
            a_missing_scheduler_is_named,
            sigterm_stops_an_executor_cleanly,
        },
        stages::{
            tasks_run_on_the_hosts_they_prefer,
            a_task_leaves_a_full_host_when_its_wait_ends,
            tasks_wait_for_an_executor,
            drivers_share_slots_however_many_stages_each_runs,
            dropping_a_stage_cancels_it_and_frees_its_slots,
            cancelling_at_any_moment_neither_leaks_nor_invents_slots,
            a_short_job_overtakes_a_long_one,
            a_failing_worker_loses_only_its_own_task,
            every_one_of_many_tasks_runs_once,
            a_stage_of_200_000_tasks_starts,
            big_blobs_and_answers_arrive_whole,
            many_stages_run_at_once,
            oversized_requests_are_refused,
        },
        launching::{
            a_program_that_cannot_run_is_told_how_to_build_one_that_can,
            an_upload_must_be_what_it_is_said_to_be,
            the_cache_keeps_to_its_size_and_distrusts_what_was_written_to,
            another_version_of_the_protocol_is_named,
        },
        access::{
            every_port_refuses_a_client_without_the_secret,
            an_executor_needs_an_address_that_can_be_dialled,
            a_sites_certificates_carry_tasks_blobs_and_peers,
            bad_secrets_and_certificates_are_explained,
            a_job_id_cannot_leave_the_work_folder,
        },
        wire::{
            a_relay_sees_neither_the_secret_nor_the_data,
            a_false_server_with_a_good_certificate_does_not_learn_the_secret,
            a_server_without_tls_is_named,
        },
        pauses::{
            a_paused_executor_scheduler_or_driver_loses_nothing,
            a_stock_clients_job_ends_when_no_executor_comes_back,
        },
        plugin::{
            a_stock_client_queries_hdfs_through_howdah_scheduler,
            stock_servers_scan_beside_blocks_and_shuffle_in_shared_storage,
            stock_servers_run_a_light_word_count,
        },
        tpch::{all_22_queries_match_one_process},
        sql::{
            a_stock_client_runs_sql_with_a_shuffle,
            a_query_survives_a_killed_executor,
            the_rest_api_shows_and_cancels_stages,
        },
    ];
    let slow_tier = trials![pauses::{a_stage_waits_for_an_executor_longer_than_ballista_would}];
    trials.extend(slow_tier.into_iter().map(|trial| trial.with_ignored_flag(true)));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
