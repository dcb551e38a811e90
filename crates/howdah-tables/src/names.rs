//! Names of columns and fields. Hive writes them in lower case, and Spark pays no heed to case.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields};

use crate::types::{map_children, with_type};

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

/// `stored`, with the fields of its structs, at any depth, spelled as they are in `model`.
pub fn respell(stored: &DataType, model: &DataType) -> DataType {
    match (stored, model) {
        (DataType::Struct(fields), DataType::Struct(models)) => {
            let mut respelled = fields.to_vec();
            for (model, position) in models.iter().zip(match_names(&names_of(models), fields).unwrap_or_default()) {
                if let Some(field) = position.map(|position| &mut respelled[position]) {
                    let data_type = respell(field.data_type(), model.data_type());
                    *field = Arc::new(field.as_ref().clone().with_name(model.name()).with_data_type(data_type));
                }
            }
            DataType::Struct(respelled.into())
        }
        (DataType::List(item), DataType::List(model)) => {
            DataType::List(with_type(item, respell(item.data_type(), model.data_type())))
        }
        // Keys and values go by position, whatever their names.
        (DataType::Map(entries, sorted), DataType::Map(model, _)) => {
            let DataType::Struct(models) = model.data_type() else { return stored.clone() };
            let mut models = models.iter().map(|model| model.data_type());
            let pair = map_children(entries.data_type(), |half| respell(half, models.next().unwrap_or(half)));
            DataType::Map(with_type(entries, pair), *sorted)
        }
        _ => stored.clone(),
    }
}
