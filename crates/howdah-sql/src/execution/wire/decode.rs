//! The task's half: it builds the operators of one partition, with ours in place of those that cannot spill.

use std::cell::RefCell;
use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::metadata::FieldMetadata;
use datafusion::common::{Constraint, Constraints, Result, ScalarValue, exec_datafusion_err, internal_err};
use datafusion::physical_expr::equivalence::{EquivalenceClass, EquivalenceGroup};
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExprRef, PhysicalSortExpr, ScalarFunctionExpr};
use datafusion::physical_plan::PlanProperties;
use datafusion::physical_plan::metrics::Time;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_expr_node::ExprType;
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalPlanNode};
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use serde::de::DeserializeOwned;

use super::functions::FunctionCodec;
use super::{Expression, Id, Operator, Order, Shape, schemas_of, type_of};
use crate::Batch;
use crate::execution::{Meter, Plan, Workspace, adapter, join, partitions, window};
use crate::input::Requests;

pub(crate) struct Decoder<'a> {
    pieces: &'a [u8],
    workspace: &'a Workspace,
    requests: Requests,
    /// The time that all operators have taken, if they are measured.
    total_time: Option<Time>,
    pub(crate) meters: Vec<Meter>,
    /// The children of the operator that is being decoded.
    children: RefCell<Vec<Plan>>,
}

fn unreadable(error: impl std::fmt::Display) -> datafusion::error::DataFusionError {
    exec_datafusion_err!("cannot decode a plan: {error}")
}

fn number(bytes: &[u8]) -> Result<usize> {
    Ok(usize::from_le_bytes(bytes.try_into().map_err(unreadable)?))
}

impl Shape {
    fn properties(&self) -> Arc<PlanProperties> {
        adapter::properties(EquivalenceProperties::new(self.columns.0.schema()), self.partitions)
    }
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(pieces: &'a [u8], workspace: &'a Workspace, requests: Requests, is_measured: bool) -> Self {
        let (total_time, children) = (is_measured.then(Time::new), RefCell::default());
        Self { pieces, workspace, requests, total_time, meters: Vec::new(), children }
    }

    /// The node `id`, of which only `partition` can be run.
    pub(crate) fn operator(&mut self, id: Id, partition: usize) -> Result<Plan> {
        let (workspace, mut input, mut replacement) = (self.workspace.for_another_operator(), None, None);
        let operator = match self.piece(id)? {
            Operator::Input { index, shape } => {
                let (requests, schema) = (self.requests.clone(), shape.columns.0.schema());
                input = Some(index);
                adapter::node(shape.properties(), move |partition, _| {
                    Ok(adapter::relabeled(schema.clone(), requests.read(index, partition)))
                })
            }
            Operator::Union { branches, shape } => {
                let (mut rest, mut branches) = (if shape.partitions == 1 { 0 } else { partition }, &branches[..]);
                while let [(_, count), later @ ..] = branches
                    && rest >= *count
                {
                    (rest, branches) = (rest - count, later);
                }
                self.one_after_another(branches.iter().take(1).map(|(id, _)| *id), rest, &shape)?
            }
            // DataFusion would take turns among the branches at random, so no two attempts would agree.
            Operator::Interleave { branches, shape } => {
                let partition = if shape.partitions == 1 { 0 } else { partition };
                self.one_after_another(branches.into_iter(), partition, &shape)?
            }
            Operator::KeyFilter { step, children } => {
                let children = children.into_iter().map(|id| self.operator(id, partition));
                step.node(children.collect::<Result<_>>()?, workspace.clone())
            }
            Operator::Other { message, children, schemas, keeps_order } => {
                let children = children.into_iter().map(|(id, order)| {
                    let child = self.operator(id, partition)?;
                    order.map_or(Ok(child.clone()), |order| self.with_order(child, order))
                });
                let children = children.collect::<Result<_>>()?;
                let operator = self.of_datafusion(&message, children, &schemas)?;
                replacement = join::spilling(&operator, keeps_order, &workspace)
                    .or_else(|| window::spilling(&operator, &workspace));
                operator
            }
        };
        let meter = Meter::new(id, operator.clone(), workspace.spilled, input);
        let mut node = replacement.unwrap_or(operator);
        if let Some(total) = &self.total_time {
            node = meter.watch(node, total);
        }
        self.meters.push(meter);
        Ok(node)
    }

    pub(crate) fn expression(&self, id: Id, input: &Schema) -> Result<PhysicalExprRef> {
        let (mut message, field) = match self.piece(id)? {
            Expression::Literal(Batch(value)) => {
                let metadata = FieldMetadata::new_from_field(value.schema_ref().field(0));
                let value = ScalarValue::try_from_array(value.column(0), 0)?;
                return Ok(Arc::new(Literal::new_with_metadata(value, Some(metadata))));
            }
            Expression::Other(message, field) => (
                PhysicalExprNode::decode(message).map_err(unreadable)?,
                field.map(|field| field.0.schema_ref().fields()[0].clone()),
            ),
        };
        if let (Some(data_type), Some(field)) = (type_of(&mut message), &field) {
            *data_type = field.data_type().try_into()?;
        }
        let expression = self.proto_to_physical_expr(&message, input, &self.context())?;
        let (Some(call), Some(field)) = (expression.downcast_ref::<ScalarFunctionExpr>(), field) else {
            return Ok(expression);
        };
        let (function, options) = (Arc::new(call.fun().clone()), self.workspace.context.session_config().options());
        Ok(Arc::new(ScalarFunctionExpr::new(call.name(), function, call.args().to_vec(), field, options.clone())))
    }

    fn piece<T: DeserializeOwned>(&self, id: Id) -> Result<T> {
        postcard::from_bytes(&self.pieces[id..]).map_err(unreadable)
    }

    fn context(&self) -> PhysicalPlanDecodeContext<'_> {
        PhysicalPlanDecodeContext::new(&self.workspace.context, &FunctionCodec)
    }

    fn of_datafusion(&self, message: &[u8], children: Vec<Plan>, schemas: &[Batch]) -> Result<Plan> {
        let mut message = PhysicalPlanNode::decode(message).map_err(unreadable)?;
        for (schema, columns) in schemas_of(&mut message).into_iter().zip(schemas) {
            *schema = columns.0.schema_ref().as_ref().try_into()?;
        }
        self.children.replace(children);
        self.default_proto_to_execution_plan(&message, &self.context())
    }

    fn one_after_another(
        &mut self,
        branches: impl Iterator<Item = Id>,
        partition: usize,
        shape: &Shape,
    ) -> Result<Plan> {
        let branches = branches.map(|id| self.operator(id, partition)).collect::<Result<Vec<_>>>()?;
        let schema = shape.columns.0.schema();
        Ok(adapter::node(shape.properties(), move |_, context| {
            let branches = stream::iter(branches.clone()).map(move |branch| branch.execute(partition, context.clone()));
            Ok(adapter::relabeled(schema.clone(), branches.try_flatten()))
        }))
    }

    fn with_order(&self, node: Plan, order: Order) -> Result<Plan> {
        let schema = node.schema();
        let all = |ids: &Vec<Id>| ids.iter().map(|id| self.expression(*id, &schema)).collect::<Result<Vec<_>>>();
        let key = |&(id, descending, nulls_first): &(Id, bool, bool)| {
            Ok(PhysicalSortExpr::new(self.expression(id, &schema)?, SortOptions { descending, nulls_first }))
        };
        let unique = order.unique.into_iter().map(|(columns, is_full)| match is_full {
            true => Constraint::PrimaryKey(columns),
            false => Constraint::Unique(columns),
        });
        let equals = order.equals.iter().map(|class| all(class).map(EquivalenceClass::new));

        let mut known = EquivalenceProperties::new(schema.clone());
        known.set_constraints(Constraints::new_unverified(unique.collect()));
        known.add_equivalence_group(EquivalenceGroup::new(equals.collect::<Result<Vec<_>>>()?))?;
        known.add_constants(all(&order.constants)?.into_iter().map(Into::into))?;
        for keys in &order.orderings {
            known.add_ordering(keys.iter().map(key).collect::<Result<Vec<_>>>()?);
        }
        let properties = adapter::properties(known, partitions(&node));
        Ok(adapter::node(properties, move |partition, context| node.execute(partition, context)))
    }
}

impl PhysicalProtoConverterExtension for Decoder<'_> {
    fn proto_to_execution_plan(&self, child: &PhysicalPlanNode, _: &PhysicalPlanDecodeContext<'_>) -> Result<Plan> {
        match &child.physical_plan_type {
            Some(PhysicalPlanType::Extension(name)) => Ok(self.children.borrow()[number(&name.node)?].clone()),
            _ => internal_err!("an operator holds its child"),
        }
    }

    fn proto_to_physical_expr(
        &self,
        message: &PhysicalExprNode,
        input: &Schema,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<PhysicalExprRef> {
        match &message.expr_type {
            Some(ExprType::Extension(name)) => self.expression(number(&name.expr)?, input),
            _ => self.default_proto_to_physical_expr(message, input, context),
        }
    }

    fn execution_plan_to_proto(&self, _: &Plan, _: &dyn PhysicalExtensionCodec) -> Result<PhysicalPlanNode> {
        internal_err!("a decoder was asked to encode")
    }

    fn physical_expr_to_proto(&self, _: &PhysicalExprRef, _: &dyn PhysicalExtensionCodec) -> Result<PhysicalExprNode> {
        internal_err!("a decoder was asked to encode")
    }
}
