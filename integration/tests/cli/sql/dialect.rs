//! Spark's dialect: names, literals, operators, casts and statements.
