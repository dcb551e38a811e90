//! Joins the job page's files into one document that loads nothing else.

const TEMPLATE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
/// They share one scope, in this order.
const SCRIPT: &str = concat!(
    include_str!("format.js"),
    include_str!("analysis.js"),
    include_str!("table.js"),
    include_str!("graph.js"),
    include_str!("tooltip.js"),
    include_str!("cursor.js"),
    include_str!("timeline.js"),
    include_str!("sections.js"),
    include_str!("columns.js"),
    include_str!("follow.js"),
    include_str!("main.js"),
);

/// The page that holds `report`, which is JSON.
pub(super) fn saved(report: &str) -> String {
    // Only a `<` can end the element that holds the JSON, and JSON has them only in strings.
    assemble("'none'", &report.replace('<', "\\u003c"))
}

/// The page that asks the driver for the report.
pub(super) fn live() -> String {
    assemble("'self'", "null")
}

pub(super) fn random_token() -> String {
    format!("{:032x}", rand::random::<u128>())
}

fn assemble(connect: &str, report: &str) -> String {
    // The report goes in last, so that nothing in it is taken for a placeholder.
    TEMPLATE
        .replace("{{nonce}}", &random_token())
        .replace("{{connect}}", connect)
        .replace("{{style}}", STYLE)
        .replace("{{script}}", SCRIPT)
        .replace("{{report}}", report)
}
