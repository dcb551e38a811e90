//! A fold with its type erased, which makes DataFusion's accumulators.

use super::fold::{Fold, Groups, Setup};
use super::replay::{Distinct, Sliding};
use crate::functions::signature::Types;
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Accumulator, GroupsAccumulator};

/// A [`Fold`] whose type is no longer known.
pub(super) trait AnyFold: Send + Sync {
    fn correct(&self, types: &mut Types);
    fn saved(&self, setup: &Setup) -> Vec<DataType>;
    fn single(&self, setup: Setup) -> Box<dyn Accumulator>;
    fn grouped(&self, setup: Setup) -> Box<dyn GroupsAccumulator>;
    fn sliding(&self, setup: Setup) -> Box<dyn Accumulator>;
}

impl<F: Fold> AnyFold for F {
    fn correct(&self, types: &mut Types) {
        self.correct_types(types);
    }

    fn saved(&self, setup: &Setup) -> Vec<DataType> {
        if setup.is_distinct { Distinct(*self).saved_types(setup) } else { self.saved_types(setup) }
    }

    fn single(&self, setup: Setup) -> Box<dyn Accumulator> {
        if setup.is_distinct {
            Box::new(Groups::new(Distinct(*self), setup, 1))
        } else {
            Box::new(Groups::new(*self, setup, 1))
        }
    }

    fn grouped(&self, setup: Setup) -> Box<dyn GroupsAccumulator> {
        if setup.is_distinct {
            Box::new(Groups::new(Distinct(*self), setup, 0))
        } else {
            Box::new(Groups::new(*self, setup, 0))
        }
    }

    fn sliding(&self, setup: Setup) -> Box<dyn Accumulator> {
        if setup.is_distinct {
            Box::new(Sliding::new(Distinct(*self), setup))
        } else {
            Box::new(Sliding::new(*self, setup))
        }
    }
}
