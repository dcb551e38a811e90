//! Statistics, by the running central moments of Welford and Pébay.
//!
//! The operations are in Spark's order, so that the same rows in the same order round the same way.

use datafusion::arrow::datatypes::DataType;

use super::Aggregates;
use super::fold::{Fold, Setup};
use crate::functions::fault::Outcome;
use crate::functions::value::{Value, ok};

pub(super) fn define(aggregates: &mut Aggregates) {
    let mut of_one = |names, result| aggregates.add(names, "double -> double", OfOne(result));
    of_one("var_pop", |[n, _, m2, ..]| Some(m2 / n));
    of_one("stddev_pop", |[n, _, m2, ..]| Some((m2 / n).sqrt()));
    of_one("variance var_samp", |[n, _, m2, ..]| (n > 1.0).then(|| m2 / (n - 1.0)));
    of_one("stddev stddev_samp std", |[n, _, m2, ..]| (n > 1.0).then(|| (m2 / (n - 1.0)).sqrt()));
    of_one("skewness", |[n, _, m2, m3, _]| (m2 != 0.0).then(|| n.sqrt() * m3 / (m2 * m2 * m2).sqrt()));
    of_one("kurtosis", |[n, _, m2, _, m4]| (m2 != 0.0).then(|| n * m4 / (m2 * m2) - 3.0));

    // The regressions take y first.
    let mut of_two = |names, result| aggregates.add(names, "double, double -> double", OfTwo(result));
    of_two("covar_pop", |[n, .., xy]| ok(xy / n));
    of_two("covar_samp", |[n, .., xy]| ok((n > 1.0).then(|| xy / (n - 1.0))));
    of_two("corr", |[.., yy, xx, xy]| ok((yy * xx != 0.0).then(|| xy / (yy * xx).sqrt())));
    of_two("regr_slope", |[.., xx, xy]| ok((xx != 0.0).then(|| xy / xx)));
    of_two("regr_intercept", |[_, y, x, _, xx, xy]| ok((xx != 0.0).then(|| y - xy / xx * x)));
    of_two("regr_r2", |[.., yy, xx, xy]| ok((xx != 0.0).then(|| if yy == 0.0 { 1.0 } else { xy * xy / (xx * yy) })));
    of_two("regr_sxx", |[.., xx, _]| ok(xx));
    of_two("regr_syy", |[.., yy, _, _]| ok(yy));
    of_two("regr_sxy", |[.., xy]| ok(xy));
}

fn floats<const N: usize>(saved: &[Value]) -> [f64; N] {
    std::array::from_fn(|index| saved[index].float())
}

/// The count, the mean, and the sums of the second to fourth powers of the distance from the mean.
#[derive(Clone, Copy)]
struct OfOne(fn([f64; 5]) -> Option<f64>);

impl Fold for OfOne {
    type State = [f64; 5];

    fn add(self, [n, mean, m2, m3, m4]: &mut [f64; 5], row: &[Value], _: &Setup) -> Outcome<()> {
        if let Value::Float(x) = row[0] {
            *n += 1.0;
            let (d, step) = (x - *mean, (x - *mean) / *n);
            *mean += step;
            *m2 += d * (d - step);
            *m3 = *m3 - 3.0 * step * *m2 + d * (d * d - step * step);
            *m4 = *m4 - 4.0 * step * *m3 - 6.0 * (step * step) * *m2 + d * (d * (d * d) - step * (step * step));
        }
        Ok(())
    }

    fn saved_types(self, _: &Setup) -> Vec<DataType> {
        vec![DataType::Float64; 5]
    }

    fn save(self, state: [f64; 5], saved: &mut Vec<Value<'static>>, _: &Setup) {
        saved.extend(state.map(Value::Float));
    }

    fn merge(self, state: &mut [f64; 5], saved: &[Value], _: &Setup) -> Outcome<()> {
        let ([n, mean, a2, a3, a4], [m, other_mean, b2, b3, b4]) = (*state, floats(saved));
        let (d, step) = (other_mean - mean, (other_mean - mean) / (n + m));
        let m3 = a3 + b3 + step * step * d * n * m * (n - m) + 3.0 * step * (n * b2 - m * a2);
        let m4 = a4
            + b4
            + step * step * step * d * n * m * (n * n - n * m + m * m)
            + 6.0 * step * step * (n * n * b2 + m * m * a2)
            + 4.0 * step * (n * b3 - m * a3);
        *state = match (n, m) {
            (_, 0.0) => *state,
            (0.0, _) => floats(saved),
            _ => [n + m, mean + step * m, a2 + b2 + d * step * n * m, m3, m4],
        };
        Ok(())
    }

    fn finish(self, state: &[f64; 5], _: &Setup) -> Outcome<Value<'static>> {
        ok(self.0(*state).filter(|_| state[0] > 0.0))
    }
}

/// The count, the means of y and x, and the sums of the products of their distances: y by y, x by x, and x by y.
#[derive(Clone, Copy)]
struct OfTwo(fn([f64; 6]) -> Outcome<Value<'static>>);

impl Fold for OfTwo {
    type State = [f64; 6];

    fn add(self, [n, mean_y, mean_x, yy, xx, xy]: &mut [f64; 6], row: &[Value], _: &Setup) -> Outcome<()> {
        if let [Value::Float(y), Value::Float(x)] = *row {
            let (dy, dx) = (y - *mean_y, x - *mean_x);
            *n += 1.0;
            *mean_y += dy / *n;
            *mean_x += dx / *n;
            *yy += dy * (y - *mean_y);
            *xx += dx * (x - *mean_x);
            *xy += dy * (x - *mean_x);
        }
        Ok(())
    }

    fn saved_types(self, _: &Setup) -> Vec<DataType> {
        vec![DataType::Float64; 6]
    }

    fn save(self, state: [f64; 6], saved: &mut Vec<Value<'static>>, _: &Setup) {
        saved.extend(state.map(Value::Float));
    }

    fn merge(self, state: &mut [f64; 6], saved: &[Value], _: &Setup) -> Outcome<()> {
        let ([n, y, x, yy, xx, xy], [m, other_y, other_x, other_yy, other_xx, other_xy]) = (*state, floats(saved));
        let (dy, dx, total) = (other_y - y, other_x - x, n + m);
        let joined = |own: f64, other: f64, left: f64, right: f64| own + other + left * (right / total) * n * m;
        *state = match (n, m) {
            (_, 0.0) => *state,
            (0.0, _) => floats(saved),
            _ => [
                total,
                y + dy / total * m,
                x + dx / total * m,
                joined(yy, other_yy, dy, dy),
                joined(xx, other_xx, dx, dx),
                joined(xy, other_xy, dy, dx),
            ],
        };
        Ok(())
    }

    fn finish(self, state: &[f64; 6], _: &Setup) -> Outcome<Value<'static>> {
        if state[0] > 0.0 { self.0(*state) } else { Ok(Value::Null) }
    }
}
