//! CSV and plain text.

use arrow::datatypes::DataType::{self, *};
use howdah_tables::{Error, Kind};
use proptest::prelude::*;

use crate::{Fixture, file, instant, seeded};

const ID_AND_NAME: &[(&str, DataType)] = &[("id", Int64), ("name", Utf8)];

fn csv(text: &str) -> Fixture {
    file("t.csv", text)
}

#[test]
fn a_type_is_inferred_only_if_it_keeps_every_value() {
    for (values, data_type, last) in [
        ("1 -2", Int64, "-2"),
        ("9 18446744073709551617", Decimal128(20, 0), "18446744073709551617"),
        ("1 1234567890123456789012345678901234567890", Utf8, "'1234567890123456789012345678901234567890'"),
        ("12345 00501", Utf8, "'00501'"),
        ("1.5 -007.5", Utf8, "'-007.5'"),
        ("0 0.5 1.0E-7 NaN -Inf Infinity", Float64, "'Infinity'"),
        ("1 1e999", Utf8, "'1e999'"),
        ("true FALSE", Boolean, "false"),
        ("true 1", Utf8, "'1'"),
        ("2026-01-02 9999-12-31", Date32, "'9999-12-31'"),
        ("2026-01-02 2026-02-30", Utf8, "'2026-02-30'"),
        ("2026-01-02 2026-01-02T03:04:05.678+01:00", instant(), "'2026-01-02T02:04:05.678Z'"),
    ] {
        let table = csv(&format!("v\n{}", values.replace(' ', "\n")));
        assert_eq!((table.types(), table.rows().pop().unwrap()), (vec![data_type], format!("{{'v':{last}}}")));
    }
    assert_eq!(csv("v\n2026-01-02 03:04:05.123456789").rows(), ["{'v':'2026-01-02T03:04:05.123456789Z'}"]);
    assert_eq!(csv(&format!("v\n{}1.5", "1\n".repeat(5000))).types(), [Float64]);
}

#[test]
fn a_value_past_the_sample_is_never_cut_to_fit() {
    for (early, late) in [
        ("1", "1.5"),
        ("2026-01-02", "2026-01-02 03:04:05"),
        ("2026-01-02 03:04", "2026-01-02 03:04:05.000000001"),
        ("1", "007"),
    ] {
        let table = csv(&format!("v\n{early}\n{late}")).option("schema_infer_max_rec", "1");
        table.is_refused(&["t.csv", "line 3", late, "samplingRatio"]);
    }
}

#[test]
fn declared_types_are_read_as_spark_reads_them() {
    let columns = [("price", Decimal128(5, 2)), ("at", instant()), ("day", Date32)];
    let table = csv("-1.005,2026-03-08 02:30:00,2026-01-02 03:04\n1e2,2026-11-01 01:30:00,").declare(&columns);
    assert_eq!(
        table.in_zone("America/New_York").rows(),
        [
            "{'price':-1.01,'at':'2026-03-08T07:30:00Z','day':'2026-01-02'}",
            "{'price':100.00,'at':'2026-11-01T05:30:00Z'}"
        ]
    );
    let end_of_time = csv("9999-12-31 23:59:59").declare(&columns[1..2]).in_zone("Australia/Sydney");
    assert_eq!(end_of_time.rows(), ["{'at':'9999-12-31T12:59:59Z'}"]);
    csv("999.995").declare(&columns[..1]).is_refused(&["price", "999.995", "DECIMAL(5,2)"]);
    csv("128").declare(&[("n", Int8)]).is_refused(&["128", "TINYINT"]);
    let patterns = |text| {
        let table = csv(text).declare(&columns[1..]).option("timeZone", "GMT+1").option("dateFormat", "dd/MM/yyyy");
        table.option("timestampFormat", "d MMM yy[ h:mm a]")
    };
    assert_eq!(
        patterns("2 Jan 76 3:04 PM,31/12/2026\n2 Jan 26,").rows(),
        ["{'at':'2076-01-02T14:04:00Z','day':'2026-12-31'}", "{'at':'2026-01-01T23:00:00Z'}"]
    );
    patterns(",31/12/26").is_refused(&["31/12/26"]);
    csv("a").option("dateFormat", "YYYY-ww").is_refused(&["dateFormat", "YYYY-ww"]);
}

#[test]
fn a_first_row_is_left_out_only_if_it_is_a_header() {
    let rows = ["{'id':1,'name':'ash'}", "{'id':2,'name':'birch'}"];
    assert_eq!(csv("1,ash\n").with("u.csv", "ID, Name\n2,birch\n").declare(ID_AND_NAME).rows(), rows);
    assert_eq!(csv("x,y\n1,ash\n2,birch").declare(ID_AND_NAME).option("header", "true").rows(), rows);
    csv("x,y\n1,ash").declare(ID_AND_NAME).is_refused(&["line 1", "header"]);
    csv("name,id\nash,1").declare(ID_AND_NAME).is_refused(&["name,id", "header"]);
    csv("1,ash\n2,birch").is_refused(&["looks like data", "header"]);
    csv("a,b\n1,2").with("u.csv", "b,a\n1,2").is_refused(&["u.csv", "header"]);
    assert_eq!(csv("land,2025,2026\nx,1,2").rows(), ["{'land':'x','2025':1,'2026':2}"]);
    assert_eq!(csv(",,kg,KG\n0,a,5,6").rows(), ["{'_c0':0,'_c1':'a','kg2':5,'KG3':6}"]);
}

#[test]
fn using_has_sparks_defaults() {
    assert_eq!(csv("id\n1").using(Kind::Csv).rows(), ["{'_c0':'id'}", "{'_c0':'1'}"]);
    let inferred = csv("a,b\n1,3000000000").using(Kind::Csv).option("HEADER", "True").option("inferSchema", "true");
    assert_eq!(inferred.types(), [Int32, Int64]);
    assert_eq!(csv("a,b,c\nNA,\"\",").option("nullValue", "NA").rows(), ["{'b':''}"]);
    csv("a").option("seperator", "hunter2").is_refused(&["seperator is not an option", "sep, quote"]);
    csv("a").option("sep", ";").option("delimiter", ",").is_refused(&["sep and delimiter"]);
}

#[test]
fn files_as_people_save_them_give_the_same_rows_or_name_the_cause() {
    let rows = ["{'id':1,'name':'ash'}"];
    for text in ["\u{feff}id,name\r\n1,ash\r\n", "\n id , name \r  \r 1 , ash ", "id, \"name\"\n1, \"ash\" \n\n"] {
        assert_eq!(csv(text).rows(), rows, "{text:?}");
    }
    for (separator, spelling) in [(";", "';'"), ("\t", "'\\t'"), ("|", "'|'"), ("\u{1}", "'\\u0001'")] {
        let text = "\"id\",name\n1,ash".replace(',', separator);
        csv(&text).is_refused(&["t.csv", "separator", spelling]);
        csv(&text).declare(ID_AND_NAME).option("header", "true").is_refused(&["separator", spelling]);
        assert_eq!(csv(&text).option("delimiter", spelling.trim_matches('\'')).rows(), rows);
    }
    assert_eq!(csv("id||name~1||ash~").option("sep", "||").option("lineSep", "~").rows(), rows);
    for title in ["Trees\n\n", "Trees,\n,\n", "Trees\nas of May\n"] {
        let text = format!("{title}id,name\n1,ash");
        csv(&text).is_refused(&["title", "line 3", "skipRows to 2"]);
        assert_eq!(csv(&text).option("skipRows", "2").rows(), rows);
    }
    csv("Tree,,Size,\nid,name,low,high\n1,ash,2,3").is_refused(&["title", "skipRows to 1"]);
    assert_eq!(file("t.csv", b"name\nK\xf6ln").option("encoding", "latin1").rows(), ["{'name':'Köln'}"]);
}

#[test]
fn quotes_are_read_as_either_spark_or_the_rfc_escapes_them() {
    for (written, value) in [
        (r#""the \"big\", one""#, r#"the \'big\', one"#),
        (r#""the ""big"", one""#, r#"the \'big\', one"#),
        (r#""5\"""#, r#"5\'"#),
        (r#""a\",b""#, r#"a\',b"#),
        (r#""C:\dir\""#, r#"C:\\dir\\"#),
        (r#""a\\b \"c\"""#, r#"a\\b \'c\'"#),
        ("\"a\r\n\\\"b\\\"\"", r#"a\r\n\'b\'"#),
        (r#""a"b"#, r#"\'a\'b"#),
    ] {
        let text = format!("1,{written}\n2,x\n");
        for table in [csv(&text), csv(&text).using(Kind::Csv)] {
            let rows = table.declare(ID_AND_NAME).rows();
            assert_eq!(rows, [format!("{{'id':1,'name':'{value}'}}"), "{'id':2,'name':'x'}".into()], "{written}");
        }
    }
    assert_eq!(csv(r#"1,"\\host,a""#).declare(ID_AND_NAME).rows(), [r"{'id':1,'name':'\\\\host,a'}"]);
    let sparks = file("part-00000-5d3c-c000.csv", r#"1,"\\host,a""#);
    assert_eq!(sparks.declare(ID_AND_NAME).rows(), [r"{'id':1,'name':'\\host,a'}"]);
    csv("id,name\n1,\"ash\n2,birch\n").is_refused(&["line 2", "never closed"]);
    csv("id,name\n1,\"ash\n2,\"birch\"\n").is_refused(&["line 2", "quote"]);
    csv("id,name\n1,\"a\nb\"").option("multiLine", "false").is_refused(&["multiLine"]);
}

#[test]
fn bad_rows_fail_unless_a_mode_says_otherwise() {
    let table = |mode| csv("1,ash\nx,birch\n3\n4,elm,more\n\"5,fir\n6,oak").declare(ID_AND_NAME).option("mode", mode);
    table("FAILFAST").is_refused(&["t.csv", "line 2", "column id", "BIGINT", "DROPMALFORMED"]);
    assert_eq!(table("dropMalformed").rows(), ["{'id':1,'name':'ash'}", "{'id':6,'name':'oak'}"]);
    assert_eq!(table("DROPMALFORMED").scan(4, Some(&[])).unwrap().len(), 2);
    assert_eq!(
        table("PERMISSIVE").declare(&[("id", Int64), ("_corrupt_record", Utf8), ("name", Utf8)]).rows(),
        [
            "{'id':1,'name':'ash'}",
            "{'_corrupt_record':'x,birch','name':'birch'}",
            "{'id':3,'_corrupt_record':'3'}",
            "{'id':4,'_corrupt_record':'4,elm,more','name':'elm'}",
            r"{'_corrupt_record':'\'5,fir'}",
            "{'id':6,'name':'oak'}"
        ]
    );
    assert_eq!(
        csv("id,name\n1,ash\noops\nnot,a,row,either").option("mode", "DROPMALFORMED").rows(),
        ["{'id':1,'name':'ash'}"]
    );
}

#[test]
fn plain_text_is_one_column() {
    let table = file("day=1/a.log", "one\r\n\n\"two\",3");
    let rows = ["{'value':'one','day':1}", "{'value':'','day':1}", r"{'value':'\'two\',3','day':1}"];
    (1..14).for_each(|cut| assert_eq!(table.scan(cut, None).unwrap(), rows));
    assert_eq!(file("a", "x\ny\n").using(Kind::Text).option("wholetext", "true").rows(), [r"{'value':'x\ny\n'}"]);
    file("a.txt", "x").declare(ID_AND_NAME).is_refused(&["one column"]);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_cut_gives_the_rows_or_asks_for_whole_files(
        values in prop::collection::vec("[ab\"\\\\,\n é]{1,5}", 2..9),
        escape in prop::sample::select(&['"', '\\'][..]),
        cut in 1..30u64,
    ) {
        let escaped = |letter| (letter == '"' || letter == escape).then_some(escape).into_iter().chain([letter]);
        let line = |value: &String| format!("1,\"{}\"\n", String::from_iter(value.chars().flat_map(escaped)));
        let table = csv(&String::from_iter(values.iter().map(line))).declare(ID_AND_NAME).option("escape", &escape.to_string());
        let row = |value| format!("{{'id':1,'name':{}}}", serde_json::to_string(value).unwrap().replace('"', "'"));
        prop_assert_eq!(table.rows(), Vec::from_iter(values.iter().map(row)));
        match table.scan(cut, None) {
            Err(Error::Unsplittable(_)) => prop_assert!(values.concat().contains('\n')),
            rows => prop_assert_eq!(rows.unwrap(), table.rows()),
        }
    }

    #[test]
    fn no_text_panics(text in "[a1.\"\\\\,;\r\n \té:+-]{0,40}", mode in "FAILFAST|PERMISSIVE|DROPMALFORMED") {
        if let Err(error) = csv(&text).option("mode", &mode).scan(7, None) {
            prop_assert!(error.to_string().contains("table") && !error.to_string().contains("panic"), "{error}");
        }
    }
}
