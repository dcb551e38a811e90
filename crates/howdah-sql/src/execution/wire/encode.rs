//! The driver's half: it writes each piece after those that it names.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{Constraint, Result, exec_datafusion_err, internal_datafusion_err, internal_err};
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::{PhysicalExprRef, PhysicalSortExpr, ScalarFunctionExpr};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr_with_converter;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalPlanNodeExt, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_expr_node::ExprType;
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{
    PhysicalExprNode, PhysicalExtensionExprNode, PhysicalExtensionNode, PhysicalPlanNode,
};
use prost::Message;
use serde::Serialize;

use super::functions::FunctionCodec;
use super::{Expression, Id, Operator, Order, Shape, schemas_of, type_of};
use crate::Batch;
use crate::execution::key_filter::KeyFilterExec;
use crate::execution::{Plan, partitions};

/// A level of an expression is up to three of protobuf's.
const LEVELS_PER_PIECE: usize = 16;

#[derive(Default)]
pub(crate) struct Encoder {
    bytes: RefCell<Vec<u8>>,
    /// How many operators and expressions there are, which bounds how deep they nest.
    nodes: Cell<usize>,
    level: Cell<usize>,
    /// The children of the operator that is being encoded, until DataFusion has asked for them.
    children: RefCell<Vec<Option<Plan>>>,
}

impl Encoder {
    /// The pieces, and the number of nodes in them.
    pub(crate) fn finish(self) -> (Bytes, usize) {
        (self.bytes.into_inner().into(), self.nodes.get())
    }

    pub(crate) fn input(&self, index: usize, node: &Plan) -> Result<Id> {
        self.put(&Operator::Input { index, shape: shape_of(node) })
    }

    /// `keeps_order` says that the rows of a join must leave in the order of its right side.
    pub(crate) fn operator(&self, node: &Plan, children: Vec<Id>, keeps_order: bool) -> Result<Id> {
        self.nodes.update(|nodes| nodes + 1);
        if node.is::<UnionExec>() {
            let branches = children.into_iter().zip(node.children().into_iter().map(partitions)).collect();
            return self.put(&Operator::Union { branches, shape: shape_of(node) });
        }
        if node.is::<InterleaveExec>() {
            return self.put(&Operator::Interleave { branches: children, shape: shape_of(node) });
        }
        if let Some(filter) = node.downcast_ref::<KeyFilterExec>() {
            return self.put(&Operator::KeyFilter { step: filter.step.clone(), children });
        }
        self.children.replace(node.children().into_iter().cloned().map(Some).collect());
        let mut message = PhysicalPlanNode::try_from_physical_plan_with_converter(node.clone(), &FunctionCodec, self)?;
        let mut schemas = Vec::new();
        for schema in schemas_of(&mut message) {
            schemas.push(Batch::empty(Arc::new(Schema::try_from(&std::mem::take(schema))?)));
        }
        let mut ordered = Vec::new();
        for ((id, child), required) in children.into_iter().zip(node.children()).zip(node.required_input_ordering()) {
            let matters = required.is_some() || child.output_ordering().is_some();
            ordered.push((id, matters.then(|| self.order_of(child)).transpose()?));
        }
        self.put(&Operator::Other { message: message.encode_to_vec().into(), children: ordered, schemas, keeps_order })
    }

    pub(crate) fn expression(&self, expression: &PhysicalExprRef) -> Result<Id> {
        let message = self.physical_expr_to_proto(expression, &FunctionCodec)?;
        self.put(&Expression::Other(message.encode_to_vec().into(), None))
    }

    fn order_of(&self, node: &Plan) -> Result<Order> {
        let known = node.equivalence_properties();
        let key =
            |key: &PhysicalSortExpr| Ok((self.expression(&key.expr)?, key.options.descending, key.options.nulls_first));
        let equals = known.eq_group().iter().map(|class| class.iter().map(|it| self.expression(it)).collect());
        let unique = known.constraints().iter().map(|constraint| match constraint {
            Constraint::PrimaryKey(columns) => (columns.clone(), true),
            Constraint::Unique(columns) => (columns.clone(), false),
        });
        Ok(Order {
            orderings: known.oeq_class().iter().map(|keys| keys.iter().map(key).collect()).collect::<Result<_>>()?,
            equals: equals.collect::<Result<_>>()?,
            constants: known.constants().iter().map(|it| self.expression(&it.expr)).collect::<Result<_>>()?,
            unique: unique.collect(),
        })
    }

    fn put(&self, piece: &impl Serialize) -> Result<Id> {
        let mut bytes = self.bytes.borrow_mut();
        let id = bytes.len();
        postcard::to_io(piece, &mut *bytes).map_err(|error| exec_datafusion_err!("cannot encode a plan: {error}"))?;
        Ok(id)
    }

    /// Writes `piece`, and gives a message that stands for it.
    fn set_aside(&self, piece: &Expression) -> Result<PhysicalExprNode> {
        let name = PhysicalExtensionExprNode { expr: self.put(piece)?.to_le_bytes().into(), inputs: Vec::new() };
        Ok(PhysicalExprNode { expr_id: None, expr_type: Some(ExprType::Extension(name)) })
    }
}

fn shape_of(node: &Plan) -> Shape {
    Shape { columns: Batch::empty(node.schema()), partitions: partitions(node) }
}

/// Whether a message would be too deep for the field's type, or would lose its metadata.
fn needs_own_piece(field: &Field) -> bool {
    field.data_type().is_nested() || !field.metadata().is_empty()
}

impl PhysicalProtoConverterExtension for Encoder {
    /// DataFusion asks only for children, and gets their positions.
    fn execution_plan_to_proto(&self, child: &Plan, _: &dyn PhysicalExtensionCodec) -> Result<PhysicalPlanNode> {
        let mut children = self.children.borrow_mut();
        let position = children.iter_mut().position(|own| own.take_if(|own| Arc::ptr_eq(own, child)).is_some());
        let position = position.ok_or_else(|| internal_datafusion_err!("{} is not a child", child.name()))?;
        let name = PhysicalExtensionNode { node: position.to_le_bytes().into(), inputs: Vec::new() };
        Ok(PhysicalPlanNode { physical_plan_type: Some(PhysicalPlanType::Extension(name)) })
    }

    fn physical_expr_to_proto(
        &self,
        expression: &PhysicalExprRef,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        self.nodes.update(|nodes| nodes + 1);
        let knows_field = expression.is::<Literal>() || expression.is::<ScalarFunctionExpr>();
        let field = knows_field.then(|| expression.return_field(&Schema::empty())).transpose()?;
        if let (Some(literal), Some(field)) = (expression.downcast_ref::<Literal>(), &field)
            && needs_own_piece(field)
        {
            let value =
                RecordBatch::try_new(Arc::new(Schema::new([field.clone()])), vec![literal.value().to_array()?])?;
            return self.set_aside(&Expression::Literal(Batch(value)));
        }
        let level = self.level.replace(self.level.get() + 1);
        let mut message = serialize_physical_expr_with_converter(expression, codec, self)?;
        self.level.set(level);
        let mut own_field = None;
        if let Some(data_type) = type_of(&mut message) {
            let field = match field {
                Some(field) => field,
                None => Arc::new(Field::new("", DataType::try_from(&*data_type)?, true)),
            };
            if needs_own_piece(&field) {
                *data_type = Default::default();
                own_field = Some(Batch::empty(Arc::new(Schema::new([field]))));
            }
        }
        if own_field.is_none() && !(level + 1).is_multiple_of(LEVELS_PER_PIECE) {
            return Ok(message);
        }
        self.set_aside(&Expression::Other(message.encode_to_vec().into(), own_field))
    }

    fn proto_to_execution_plan(&self, _: &PhysicalPlanNode, _: &PhysicalPlanDecodeContext<'_>) -> Result<Plan> {
        internal_err!("an encoder was asked to decode")
    }

    fn proto_to_physical_expr(
        &self,
        _: &PhysicalExprNode,
        _: &Schema,
        _: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<PhysicalExprRef> {
        internal_err!("an encoder was asked to decode")
    }
}
