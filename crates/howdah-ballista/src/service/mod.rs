//! What a scheduler serves to programs and to executors' launchers, beside Ballista's own services.

mod executors;
mod fleet;
mod grpc;
mod hub;
mod registry;
mod stages;

pub use fleet::Fleet;
pub use grpc::routes;
pub use hub::Hub;
pub use registry::Load;
