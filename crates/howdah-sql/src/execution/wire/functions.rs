//! Functions travel by name. But planning also brings in DataFusion's own, whose names may be taken by Spark's.

use std::sync::{Arc, LazyLock};

use datafusion::common::{Result, not_impl_err};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};

use crate::execution::Plan;
use crate::execution::window::Portable;
use crate::settings::FUNCTIONS;

static OF_DATAFUSION: LazyLock<SessionState> =
    LazyLock::new(|| SessionStateBuilder::new().with_default_features().build());

/// Says nothing of a function that its name finds. Else its first byte is whether the function is DataFusion's.
#[derive(Debug)]
pub(super) struct FunctionCodec;

/// Whether `function` is DataFusion's, and its name finds another or none.
fn is_hidden<F: PartialEq>(function: &F, find: impl Fn(&SessionState) -> Result<Arc<F>>) -> bool {
    let is_in = |registry: &SessionState| find(registry).is_ok_and(|found| *found == *function);
    !is_in(&FUNCTIONS) && is_in(&OF_DATAFUSION)
}

fn registry(note: &[u8]) -> &'static SessionState {
    if note.first() == Some(&1) { &OF_DATAFUSION } else { &FUNCTIONS }
}

impl PhysicalExtensionCodec for FunctionCodec {
    fn try_encode_udf(&self, function: &ScalarUDF, note: &mut Vec<u8>) -> Result<()> {
        note.extend(is_hidden(function, |registry| registry.udf(function.name())).then_some(1));
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, note: &[u8]) -> Result<Arc<ScalarUDF>> {
        registry(note).udf(name)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, note: &mut Vec<u8>) -> Result<()> {
        note.extend(is_hidden(function, |registry| registry.udaf(function.name())).then_some(1));
        Ok(())
    }

    fn try_decode_udaf(&self, name: &str, note: &[u8]) -> Result<Arc<AggregateUDF>> {
        registry(note).udaf(name)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, note: &mut Vec<u8>) -> Result<()> {
        let portable = function.inner().downcast_ref::<Portable>();
        let function = portable.map_or(function, |portable| &portable.function);
        note.push(is_hidden(function, |registry| registry.udwf(function.name())).into());
        note.extend(portable.map(|portable| u8::from(portable.ignores_nulls)));
        Ok(())
    }

    fn try_decode_udwf(&self, name: &str, note: &[u8]) -> Result<Arc<WindowUDF>> {
        let function = registry(note).udwf(name)?;
        Ok(match note.get(1) {
            Some(ignores_nulls) => Arc::new(Portable { function, ignores_nulls: *ignores_nulls == 1 }.into()),
            None => function,
        })
    }

    fn try_encode(&self, node: Plan, _: &mut Vec<u8>, _: &dyn PhysicalProtoConverterExtension) -> Result<()> {
        not_impl_err!("{} cannot run on a cluster", node.name())
    }

    fn try_decode(
        &self,
        _: &[u8],
        _: &[Plan],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        not_impl_err!("an operator of this kind cannot run on a cluster")
    }
}
