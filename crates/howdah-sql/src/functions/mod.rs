//! The functions that statements may call.
//!
//! A name that Spark has is either defined here, with Spark's value and type, or not registered at all. Of
//! DataFusion's own functions only those stay that share no name with one of Spark's.

mod aggregates;
mod arrays;
mod bytes;
mod calendar;
mod column;
mod dates;
mod fault;
mod hashes;
mod java_regex;
mod json;
mod lambdas;
mod maps;
mod maths;
mod printf;
mod regexes;
mod rounding;
mod scalar;
mod signature;
mod strings;
mod time_pattern;
mod time_text;
mod timestamps;
mod urls;
mod value;
mod windows;

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use datafusion::execution::{SessionStateBuilder, SessionStateDefaults};
use datafusion::logical_expr::ScalarUDF;

/// What `SHOW FUNCTIONS` lists in Spark, and the functions that are part of its grammar.
static SPARK_NAMES: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("spark_names.txt").split_whitespace().collect());

static SCALARS: LazyLock<Vec<Arc<ScalarUDF>>> = LazyLock::new(|| {
    let mut scalars = scalar::Scalars::default();
    let families = [
        strings::define,
        bytes::define,
        arrays::define,
        maps::define,
        dates::define,
        timestamps::define,
        time_text::define,
        hashes::define,
        json::define,
        maths::define,
        rounding::define,
        printf::define,
        regexes::define,
        urls::define,
    ];
    families.iter().for_each(|define| define(&mut scalars));
    scalars.finish()
});

/// Registers the functions, in the driver's session and in that of the tasks.
pub(crate) fn install(builder: SessionStateBuilder) -> SessionStateBuilder {
    macro_rules! beside {
        ($ours:expr, $datafusions:ident) => {{
            let mut functions = SessionStateDefaults::$datafusions();
            functions.retain(|function| stays(function.name(), function.aliases()));
            functions.extend($ours);
            functions
        }};
    }
    builder
        .with_scalar_functions(beside!(SCALARS.iter().cloned(), default_scalar_functions))
        .with_higher_order_functions(beside!(lambdas::all(), default_higher_order_functions))
        .with_aggregate_functions(beside!(aggregates::all(), default_aggregate_functions))
        .with_window_functions(beside!(windows::all(), default_window_functions))
}

fn stays(name: &str, aliases: &[String]) -> bool {
    !SPARK_NAMES.contains(name) && !aliases.iter().any(|alias| SPARK_NAMES.contains(alias.as_str()))
}

/// Why a function that is not registered cannot be called.
pub(crate) fn refusal(name: &str) -> String {
    let advice = match name {
        "rand" | "random" | "randn" | "randstr" | "uniform" | "uuid" | "shuffle" | "monotonically_increasing_id" => {
            ", since a task that runs again would give other values; derive them from a key, with hash or xxhash64"
        }
        "approx_count_distinct" => "; use count(DISTINCT ...)",
        _ if SPARK_NAMES.contains(name) => "; SHOW FUNCTIONS lists those that are",
        _ => return format!("there is no function named {name}; SHOW FUNCTIONS lists them"),
    };
    format!("Spark's function {name} is not supported{advice}")
}

/// DataFusion compares, hashes and prints functions. One of ours is known by its `name` field.
macro_rules! identified_by_name {
    ($function:ty) => {
        impl PartialEq for $function {
            fn eq(&self, other: &Self) -> bool {
                self.name == other.name
            }
        }

        impl Eq for $function {}

        impl std::hash::Hash for $function {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::hash::Hash::hash(&self.name, state);
            }
        }

        impl std::fmt::Debug for $function {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str(&self.name)
            }
        }
    };
}
use identified_by_name;
