//! Calls of functions, their windows, and the forms that have words between their arguments.

use super::cursor::Parser;
use super::{Bound, Call, Expr, Frame, Kind, Window};
use crate::Result;

const TAKE_A_UNIT: &str = "timestampadd dateadd date_add timestampdiff datediff date_diff timediff";
const UNITS: &str = "year quarter month week day dayofyear hour minute second millisecond microsecond";

impl Parser<'_> {
    pub(super) fn call(&mut self) -> Result<Kind> {
        let has_unit = self.is_any(0, TAKE_A_UNIT) && self.is_any(2, UNITS) && self.is_any(3, ",");
        let name = self.name()?.to_lowercase();
        self.expect("(")?;
        let kind = match &*name {
            "cast" | "try_cast" => {
                let value = Box::new(self.expression()?);
                self.expect("as")?;
                Kind::Cast { value, to: self.data_type()?, is_lenient: name == "try_cast" }
            }
            "exists" if self.is_query(0) => Kind::Exists(Box::new(self.query()?)),
            "struct" if self.sees(")") => Kind::Struct(Vec::new()),
            "struct" => Kind::Struct(self.list(Self::field_value)?),
            "extract" => {
                let field = self.word_as_text()?;
                self.expect("from")?;
                Kind::call("date_part", vec![field, self.expression()?])
            }
            "trim" => self.trim()?,
            "position" => Kind::call(&name, self.worded_arguments(Self::value, &["in"])?),
            "substring" | "substr" => Kind::call(&name, self.worded_arguments(Self::expression, &["from", "for"])?),
            "overlay" => Kind::call(&name, self.worded_arguments(Self::expression, &["placing", "from", "for"])?),
            _ => return self.ordinary_call(name, has_unit),
        };
        self.expect(")")?;
        Ok(kind)
    }

    fn word_as_text(&mut self) -> Result<Expr> {
        let at = self.position();
        Ok(Kind::literal(if self.is_text(0) { self.text()? } else { self.name()? }).at(at))
    }

    /// Arguments with either these words or commas between them.
    fn worded_arguments(&mut self, first: fn(&mut Self) -> Result<Expr>, words: &[&str]) -> Result<Vec<Expr>> {
        let mut args = vec![first(self)?];
        while self.takes(",") || words.get(args.len() - 1).is_some_and(|word| self.takes(word)) {
            args.push(self.expression()?);
        }
        Ok(args)
    }

    fn trim(&mut self) -> Result<Kind> {
        let side = if self.is_any(1, ") ,") { None } else { self.takes_any("both leading trailing") };
        let name = match side {
            Some("leading") => "ltrim",
            Some("trailing") => "rtrim",
            _ => "trim",
        };
        self.takes("from");
        let mut args = self.worded_arguments(Self::expression, &["from"])?;
        if name == "trim" && args.len() == 2 {
            args.reverse();
            return Ok(Kind::call("btrim", args));
        }
        Ok(Kind::call(name, args))
    }

    fn ordinary_call(&mut self, name: String, has_unit: bool) -> Result<Kind> {
        let is_distinct = !self.is_any(1, ") ,") && self.takes_any("distinct all") == Some("distinct");
        let mut call = Call { name, is_distinct, ..Call::default() };
        call.args = if self.sees(")") { Vec::new() } else { self.expressions()? };
        if has_unit
            && let [unit, _, _] = &mut call.args[..]
            && let Kind::Name(word) = &unit.kind
        {
            unit.kind = Kind::literal(word.concat().to_uppercase());
            call.name = if call.name.ends_with("add") { "timestampadd" } else { "timestampdiff" }.to_owned();
        }
        call.ignores_nulls = self.null_treatment();
        if self.sees("order by") {
            return self
                .refuse("ORDER BY inside a call is not supported; use WITHIN GROUP, sort_array, min_by or max_by");
        }
        self.expect(")")?;
        if self.takes("within group") {
            self.expect("( order by")?;
            call.within_group = Some(self.order()?);
            self.expect(")")?;
        }
        if self.takes("filter ( where") {
            call.filter = Some(self.expression()?);
            self.expect(")")?;
        }
        call.ignores_nulls = self.null_treatment().or(call.ignores_nulls);
        call.over = self.after("over", Self::window)?;
        Ok(Kind::Call(Box::new(call)))
    }

    fn null_treatment(&mut self) -> Option<bool> {
        if self.takes("ignore nulls") { Some(true) } else { self.takes("respect nulls").then_some(false) }
    }

    pub(super) fn window(&mut self) -> Result<Window> {
        if !self.sees("(") {
            return Ok(Window::Named(self.name()?));
        }
        self.parenthesized(|parser| {
            if parser.is_name(0) && parser.is_any(1, ")") {
                return Ok(Window::Named(parser.name()?));
            }
            let is_partitioned = parser.takes("partition by") || parser.takes("distribute by");
            let partition = if is_partitioned { parser.expressions()? } else { Vec::new() };
            let is_ordered = parser.takes("order by") || parser.takes("sort by");
            let order = if is_ordered { parser.list(Self::order)? } else { Vec::new() };
            parser.refuse_any(&[("groups", "use ROWS or RANGE")])?;
            let frame = parser.takes_any("rows range").map(|units| parser.frame(units == "range")).transpose()?;
            parser.refuse_any(&[("exclude", "")])?;
            Ok(Window::Defined { partition, order, frame: frame.map(Box::new) })
        })
    }

    fn frame(&mut self, is_range: bool) -> Result<Frame> {
        if !self.takes("between") {
            return Ok(Frame { is_range, start: self.bound()?, end: Bound::CurrentRow });
        }
        let start = self.bound()?;
        self.expect("and")?;
        Ok(Frame { is_range, start, end: self.bound()? })
    }

    fn bound(&mut self) -> Result<Bound> {
        if self.takes("current row") {
            return Ok(Bound::CurrentRow);
        }
        let distance = (!self.takes("unbounded")).then(|| self.value()).transpose()?;
        match self.takes_any("preceding following") {
            Some("preceding") => Ok(Bound::Preceding(distance)),
            Some(_) => Ok(Bound::Following(distance)),
            None => self.expected("PRECEDING or FOLLOWING"),
        }
    }
}
