//! What a process needs to know of the machine that it runs on.

use std::net::{IpAddr, Ipv4Addr};

/// The part of a machine's memory that its executors use unless told otherwise, in percent.
const DEFAULT_MEMORY_PERCENT: u64 = 50;

/// How many cores this process may use.
pub fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
}

/// The memory of each of `executors` executors that share this machine or its cgroup.
pub fn default_executor_memory(executors: u32) -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    total / 100 * DEFAULT_MEMORY_PERCENT / u64::from(executors.max(1))
}

/// The names by which storage may know the machine of an executor that listens on `host`, at `address`.
pub fn names(host: &str, address: IpAddr) -> Vec<String> {
    let mut names = vec![host.to_owned(), address.to_string()];
    // 127.0.0.2 and up stand in for separate machines, so they do not share this one's name.
    let stand_in = address.is_ipv4() && address.is_loopback() && address != Ipv4Addr::LOCALHOST;
    if !stand_in {
        names.extend(address.is_loopback().then(|| "localhost".to_owned()));
        names.extend(sysinfo::System::host_name());
    }
    names.dedup();
    names
}

pub(crate) fn user_id() -> u32 {
    // SAFETY: `geteuid` takes no arguments and cannot fail.
    unsafe { libc::geteuid() }
}
