//! Names of columns and fields. Hive writes them in lower case, and Spark pays no heed to case.

use std::collections::HashMap;

use arrow::datatypes::{FieldRef, Fields};

pub(crate) fn is_same_name(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

pub(crate) fn names_of(fields: &[FieldRef]) -> Vec<&str> {
    fields.iter().map(|field| field.name().as_str()).collect()
}

/// The position in `found` of each of `wanted`: that of its own spelling, or else of the only one in another case.
pub fn match_names(wanted: &[&str], found: &Fields) -> Result<Vec<Option<usize>>, String> {
    let mut free = HashMap::new();
    for (index, field) in found.iter().enumerate() {
        if free.insert(field.name().as_str(), index).is_some() && wanted.contains(&field.name().as_str()) {
            return Err(format!("two columns are named {}", field.name()));
        }
    }
    let mut positions: Vec<_> = wanted.iter().map(|name| free.remove(name)).collect();
    if positions.iter().all(Option::is_some) {
        return Ok(positions);
    }
    let mut in_any_case = HashMap::<_, Vec<_>>::new();
    for (name, index) in free {
        in_any_case.entry(name.to_lowercase()).or_default().push(index);
    }
    for (name, position) in wanted.iter().zip(&mut positions).filter(|(_, position)| position.is_none()) {
        *position = match in_any_case.remove(&name.to_lowercase()).as_deref() {
            Some(&[one, other, ..]) => {
                let (one, other) = (found[one.min(other)].name(), found[one.max(other)].name());
                return Err(format!("{name} could be {one} or {other}, which differ only in case"));
            }
            only => only.and_then(<[usize]>::first).copied(),
        };
    }
    Ok(positions)
}

/// The end of a message about a missing name: the nearest of `known` as a question, or nothing if none is near.
pub fn suggestion(missing: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let missing = missing.to_lowercase();
    let distance = |name: &str| strsim::osa_distance(&missing, &name.to_lowercase());
    let nearest = known.into_iter().map(|name| (distance(name.as_ref()), name)).min_by_key(|(distance, _)| *distance);
    match nearest {
        Some((distance, name)) if distance <= missing.chars().count() / 2 => {
            format!("; did you mean {}?", name.as_ref())
        }
        _ => String::new(),
    }
}
