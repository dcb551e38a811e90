//! Where a driver's tasks run: on threads of this process, or on a cluster. All above this is the same for both.

mod contract;
mod master;
mod remote;
mod servers;
mod shipment;
mod threads;
mod wire;
pub(crate) mod yarn;

pub(crate) use contract::Backend;
pub(crate) use master::Master;
pub(crate) use remote::Remote;
pub(crate) use shipment::Shipment;
pub(crate) use threads::Threads;
pub(crate) use wire::{address, cluster_error, peer, shuffle_reply, shuffle_request};
