//! A stage's plan as bytes.
//!
//! DataFusion's protobuf is one nested message, which is refused past 100 levels and must be decoded whole. So each
//! operator is a piece of its own, as are nested types and every few levels of an expression. Pieces name each other
//! by their offsets, and a task decodes only those of its own branch of a union.

mod decode;
mod encode;
mod functions;

use bytes::Bytes;
use datafusion_proto::protobuf::physical_expr_node::ExprType;
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{ArrowType, PhysicalExprNode, PhysicalPlanNode, Schema};
use serde::{Deserialize, Serialize};

use super::key_filter::Step;
use crate::Batch;

pub(crate) use decode::Decoder;
pub(crate) use encode::Encoder;

/// The offset of a piece.
pub(crate) type Id = usize;

#[derive(Serialize, Deserialize)]
enum Operator {
    Input {
        index: usize,
        shape: Shape,
    },
    /// Each branch with its number of partitions, which follow one another.
    Union {
        branches: Vec<(Id, usize)>,
        shape: Shape,
    },
    /// Each partition has the rows of that partition of every branch.
    Interleave {
        branches: Vec<Id>,
        shape: Shape,
    },
    KeyFilter {
        step: Step,
        children: Vec<Id>,
    },
    /// One of DataFusion's own, less its children and its schemas.
    Other {
        message: Bytes,
        /// With what the planner knew of their order, where that matters. A task cannot always work it out again.
        children: Vec<(Id, Option<Order>)>,
        schemas: Vec<Batch>,
        keeps_order: bool,
    },
}

#[derive(Serialize, Deserialize)]
struct Shape {
    columns: Batch,
    partitions: usize,
}

/// All that decides whether rows count as sorted.
#[derive(Serialize, Deserialize)]
struct Order {
    /// Each key with whether it descends, and whether NULLs come first.
    orderings: Vec<Vec<(Id, bool, bool)>>,
    equals: Vec<Vec<Id>>,
    constants: Vec<Id>,
    /// Sets of columns that tell rows apart, and whether they are never NULL.
    unique: Vec<(Vec<usize>, bool)>,
}

#[derive(Serialize, Deserialize)]
enum Expression {
    Literal(Batch),
    /// With the field of its result, if the message could not hold that.
    Other(Bytes, Option<Batch>),
}

fn schemas_of(operator: &mut PhysicalPlanNode) -> Vec<&mut Schema> {
    let schemas = match &mut operator.physical_plan_type {
        Some(PhysicalPlanType::Aggregate(node)) => {
            let node = &mut **node;
            vec![&mut node.input_schema, &mut node.schema]
        }
        Some(PhysicalPlanType::Empty(node)) => vec![&mut node.schema],
        Some(PhysicalPlanType::HashJoin(node)) => node.filter.iter_mut().map(|it| &mut it.schema).collect(),
        Some(PhysicalPlanType::NestedLoopJoin(node)) => node.filter.iter_mut().map(|it| &mut it.schema).collect(),
        Some(PhysicalPlanType::PlaceholderRow(node)) => vec![&mut node.schema],
        Some(PhysicalPlanType::Unnest(node)) => vec![&mut node.schema],
        _ => Vec::new(),
    };
    schemas.into_iter().flatten().collect()
}

fn type_of(expression: &mut PhysicalExprNode) -> Option<&mut ArrowType> {
    match expression.expr_type.as_mut()? {
        ExprType::Cast(node) => node.arrow_type.as_mut(),
        ExprType::LambdaVariable(node) => node.field.as_mut()?.arrow_type.as_deref_mut(),
        ExprType::ScalarUdf(node) => node.return_type.as_mut(),
        ExprType::TryCast(node) => node.arrow_type.as_mut(),
        _ => None,
    }
}
