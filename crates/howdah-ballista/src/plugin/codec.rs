//! Encodes our plan node, and leaves every other node to another codec.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use howdah_protocol::proto::PlacedTask;
use prost::Message;

use super::plan::RddExec;

/// No protobuf message starts with a zero byte. Marking only our own nodes keeps the others byte for byte as a
/// stock Ballista client writes them, which DataFusion's composed codec does not.
const RDD_TASK: &[u8] = b"\0howdah.rdd";

/// Encodes an RDD task, and leaves every other node to another codec.
#[derive(Debug)]
pub struct Codec {
    others: Arc<dyn PhysicalExtensionCodec>,
}

impl Codec {
    pub(crate) fn around(others: Arc<dyn PhysicalExtensionCodec>) -> Self {
        Self { others }
    }

    /// This codec around Ballista's own, with Ballista's logical codec.
    pub fn for_ballista() -> ballista_core::serde::BallistaCodec {
        ballista_core::serde::BallistaCodec::new(
            Arc::new(ballista_core::serde::BallistaLogicalExtensionCodec::default()),
            Arc::new(Self::around(Arc::new(BallistaPhysicalExtensionCodec::default()))),
        )
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(task) = bytes.strip_prefix(RDD_TASK) else {
            return self.others.try_decode(bytes, inputs, context, converter);
        };
        PlacedTask::decode(task).map(RddExec::of_task).map_err(|error| exec_datafusion_err!("bad RDD task: {error}"))
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(rdd) = node.downcast_ref::<RddExec>() else {
            return self.others.try_encode(node, bytes, converter);
        };
        let Some(task) = rdd.task() else {
            return exec_err!("an RDD stage runs only on a scheduler that has Howdah's placement policy");
        };
        bytes.extend_from_slice(RDD_TASK);
        task.encode(bytes).map_err(|error| exec_datafusion_err!("bad RDD task: {error}"))
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        self.others.try_decode_udf(name, bytes)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        self.others.try_encode_udf(function, bytes)
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        self.others.try_decode_udaf(name, bytes)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, bytes: &mut Vec<u8>) -> Result<()> {
        self.others.try_encode_udaf(function, bytes)
    }

    fn try_decode_udwf(&self, name: &str, bytes: &[u8]) -> Result<Arc<WindowUDF>> {
        self.others.try_decode_udwf(name, bytes)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, bytes: &mut Vec<u8>) -> Result<()> {
        self.others.try_encode_udwf(function, bytes)
    }
}
