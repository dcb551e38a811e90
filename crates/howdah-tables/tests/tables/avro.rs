//! Avro, from files that are put together here byte by byte.

use arrow::datatypes::DataType::{self, *};
use howdah_tables::Kind;

use crate::writing::write;
use crate::{column, fields, file, instant};

const SYNC: &[u8] = b"0123456789abcdef";

fn long(value: i64) -> Vec<u8> {
    let zigzag = ((value << 1) ^ (value >> 63)) as u64;
    let groups = (0..10).map(|group| zigzag >> (7 * group)).enumerate().take_while(|(at, it)| *at == 0 || *it > 0);
    groups.map(|(_, rest)| rest as u8 & 0x7f | u8::from(rest > 0x7f) << 7).collect()
}

fn text(value: &str) -> Vec<u8> {
    [long(value.len() as i64), value.into()].concat()
}

fn record(fields: &str) -> String {
    format!("{{'type':'record','name':'row','namespace':'test','fields':[{fields}]}}").replace('\'', "\"")
}

/// A file of records with these `fields`, whose blocks each have a row count and the rows.
fn container(fields: &str, blocks: &[(i64, Vec<u8>)]) -> Vec<u8> {
    let header = [b"Obj\x01".to_vec(), long(1), text("avro.schema"), text(&record(fields)), long(0), SYNC.into()];
    let block = |(rows, bytes): &(i64, Vec<u8>)| [long(*rows), long(bytes.len() as i64), bytes.clone(), SYNC.into()];
    header.into_iter().chain(blocks.iter().flat_map(block)).flatten().collect()
}

pub(crate) fn with_unions() -> Vec<u8> {
    let fields = "{'name':'n','type':['long','int']},{'name':'e','type':['string','null',{'type':'array','items':'int'}]},\
        {'name':'s','type':{'type':'record','name':'s','fields':[{'name':'f','type':['null','float','double']}]}},\
        {'name':'again','type':['null','test.s']},{'name':'one','type':['string']}";
    let rows = [
        [vec![0, 2], vec![0], text("x"), vec![2, 0, 0, 0xc0, 0x3f], vec![0], vec![0], text("a")].concat(),
        [vec![2, 4], vec![2], vec![0], vec![2, 4], 2.5f64.to_le_bytes().into(), vec![0], text("b")].concat(),
        [vec![2, 6], vec![4, 2, 14, 0], vec![0], vec![0], vec![0], text("")].concat(),
    ];
    container(fields, &[(3, rows.concat())])
}

#[test]
fn unions_become_what_spark_makes_of_them() {
    let table = file("a.avro", with_unions());
    let expected = [
        "{'n':1,'e':{'member0':'x'},'s':{'f':1.5},'one':'a'}",
        "{'n':2,'s':{},'again':{'f':2.5},'one':'b'}",
        "{'n':3,'e':{'member1':[7]},'s':{},'one':''}",
    ];
    assert_eq!(table.rows(), expected);
    assert_eq!(table.types()[..2], [Int64, fields(&[("member0", Utf8), ("member1", DataType::new_list(Int32, true))])]);
    assert_eq!(table.scan(u64::MAX, Some(&[4])).unwrap(), ["{'one':'a'}", "{'one':'b'}", "{'one':''}"]);
}

#[test]
fn logical_types_are_those_that_spark_knows() {
    let fields = "{'name':'d','type':{'type':'int','logicalType':'date'}},\
        {'name':'t','type':{'type':'long','logicalType':'timestamp-millis'}},\
        {'name':'m','type':{'type':'bytes','logicalType':'decimal','precision':'5','scale':2}},\
        {'name':'u','type':{'type':'string','logicalType':'uuid'}},\
        {'name':'h','type':{'type':'int','logicalType':'time-millis'}},\
        {'name':'e','type':{'type':'enum','name':'e','symbols':['a','b']}},\
        {'name':'f','type':{'type':'fixed','name':'f','size':1}}";
    let row = [long(-141_428), long(1500), vec![2, 0x85], text("any"), long(7), long(1), vec![b'A']].concat();
    let table = file("a.avro", container(fields, &[(1, row)]));
    assert_eq!(table.types(), [Date32, instant(), Decimal128(5, 2), Utf8, Int32, Utf8, Binary]);
    let rest = "'t':'1970-01-01T00:00:01.500Z','m':-1.23,'u':'any','h':7,'e':'b','f':'QQ=='}";
    assert_eq!(table.rows(), [format!("{{'d':'1582-10-14',{rest}")]);
    assert_eq!(table.option("datetimeRebaseMode", "LEGACY").rows(), [format!("{{'d':'1582-10-04',{rest}")]);
    let looped = container("{'name':'next','type':['null','row']}", &[]);
    file("a.avro", looped).is_refused(&["a.avro", "record test.row inside itself"]);
}

#[test]
fn the_tables_schema_gives_old_names_and_defaults() {
    let old = "{'name':'gone','type':'string'},{'name':'n','type':'int'},\
        {'name':'s','type':['null',{'type':'record','name':'s','fields':[{'name':'a','type':'int'}]}]}";
    let new = "{'name':'number','type':'long','aliases':['n']},{'name':'added','type':'string','default':'none'},\
        {'name':'empty','type':['null','int'],'default':null},{'name':'S','type':['null',{'type':'record','name':'other','aliases':['s'],\
        'fields':[{'name':'b','type':'int','aliases':['a']},{'name':'c','type':'int','default':9}]}]}";
    let table = file("a.avro", container(old, &[(1, [text("x"), long(1), long(1), long(2)].concat())]));
    assert_eq!(table.option("avroSchema", &record(new)).rows(), ["{'number':1,'added':'none','S':{'b':2,'c':9}}"]);
}

#[test]
fn each_block_is_read_once_at_every_split_size() {
    let blocks = [(2, vec![2, 4]), (0, vec![]), (1, vec![6]), (7, vec![8, 10, 12, 14, 16, 18, 20])];
    let bytes = container("{'name':'v','type':'int'}", &blocks);
    let table = file("a.avro", &bytes);
    for cut in 1..=bytes.len() as u64 {
        assert_eq!(table.scan(cut, None).unwrap(), Vec::from_iter((1..=10).map(|it| format!("{{'v':{it}}}"))), "{cut}");
    }
    assert_eq!(table.scan(50, Some(&[])).unwrap().len(), 10);
}

#[test]
fn a_block_with_the_wrong_row_count_is_damage() {
    for rows in [0, 1, 3, i64::MAX, -1] {
        let table = file("a.avro", container("{'name':'v','type':'int'}", &[(rows, vec![2, 0x80, 1])]));
        table.is_refused(&["a.avro"]);
        assert!(table.scan(u64::MAX, Some(&[])).is_err());
    }
}

#[test]
fn every_codec_is_read_back() {
    for codec in ["none", "snappy", "deflate", "zstd", "bzip2", "xz"] {
        let table = write(Kind::Avro, &[("v", column(Int8, "1 null"))], &[("compression", codec)], &[]).unwrap();
        assert_eq!(table.rows(), ["{'v':1}", "{}"]);
    }
}

#[test]
fn rows_are_written_with_the_tables_own_schema_or_refused() {
    let schema = record(
        "{'name':'size','type':{'type':'enum','name':'e','symbols':['s','l']}},{'name':'id','type':'long'},\
         {'name':'at','type':[{'type':'long','logicalType':'timestamp-millis'},'null']}",
    );
    let written = |id, size| {
        let columns = [("ID", column(Int32, id)), ("size", column(Utf8, size)), ("at", column(instant(), "1999"))];
        write(Kind::Avro, &columns, &[("avroSchema", &schema)], &[]).map_err(|error| error.to_string())
    };
    assert_eq!(written("1", "'l'").unwrap().rows(), ["{'size':'l','id':1,'at':'1970-01-01T00:00:00.001Z'}"]);
    assert!(written("null", "'l'").err().unwrap().contains("in id, the schema does not allow NULL"));
    assert!(written("1", "'m'").err().unwrap().contains("\"m\" is not a symbol"));
    let refusal = |name, options: &[_]| write(Kind::Avro, &[(name, column(Int32, "1"))], options, &[]).err().unwrap();
    assert!(refusal("id", &[("avroSchema", &*schema)]).to_string().contains("not those of the Avro schema"));
    assert!(refusal("sum(x)", &[]).to_string().contains("no name such as \"sum(x)\""));
}
