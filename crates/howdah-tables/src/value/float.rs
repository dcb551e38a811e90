//! Floating-point numbers as Java spells them.

use std::fmt::LowerExp;

/// As Java's `Double.toString`.
pub fn double_text(value: f64) -> String {
    java_text(value, value)
}

/// As Java's `Float.toString`.
pub fn float_text(value: f32) -> String {
    java_text(value, value.into())
}

fn java_text(value: impl LowerExp + ToString, wide: f64) -> String {
    if !wide.is_finite() {
        return wide.to_string().replace("inf", "Infinity");
    }
    if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        return value.to_string() + if wide.fract() == 0.0 { ".0" } else { "" };
    }
    let shortest = format!("{value:e}");
    if shortest.contains('.') { shortest } else { format!("{value:.1e}") }.replace('e', "E")
}
