-- Spark makes these tables in the database $DB, below the folder $BASE.
create database $DB location '$BASE';
use $DB;

create temporary view wide as
select /*+ coalesce(1) */ id, flag, tinyint(tiny) tiny, smallint(small) small, int(whole) whole, bigint(big) big,
  float(single) single, double(precise) precise, cast(money as decimal(10, 2)) money,
  cast(huge as decimal(38, 10)) huge, words, cast(words as varchar(30)) limited, bytes, date(day) day,
  timestamp(moment) moment, items, grid, pairs,
  if(id = 2, null, named_struct('at', timestamp(moment), 'days', array(date(day), null), 'note', words)) nested
from values
  (1, true, '1', '2', '3', '4', '1.5', '2.25e-7', '12.34', '1.0000000001', 'é, "x"', x'00ff10', '2026-01-02',
    '2026-07-02 03:04:05.678901', array(1, null, 3), array(array('a', 'b'), array('c')),
    map('k', named_struct('a', 1, 'b', array(0.5d, 1d)))),
  (2, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null),
  (3, false, '-128', '-32768', '-2147483648', '-9223372036854775808', 'NaN', '-Infinity', '-99999999.99',
    '-9999999999999999999999999999.9999999999', '', x'', '0001-01-01', '0001-01-01 00:00:00', array(), array(), map()),
  (4, true, '127', '32767', '2147483647', '9223372036854775807', '3.4028235e38', '4.9e-324', '0', '0', ' a\\b ', x'41',
    '9999-12-31', '9999-12-31 23:59:59.999999', array(0), array(null, array('d')), map('', named_struct('a', 2, 'b', null))),
  (5, true, '0', '0', '0', '0', '0', '0', '0.5', '0.5', 'x', x'0a', '1582-10-04', '1582-10-04 12:00:00.5', null, null,
    map('l', null)),
  (6, true, '0', '0', '0', '0', '0', '0', '0', '0', 'y', null, '1899-12-31', '1880-06-01 00:00:00.25', null, null, null),
  (7, true, '0', '0', '0', '0', '0', '0', '0', '0', 'z', null, '1969-12-31', '1969-12-31 12:00:00.125', null, null, null),
  (8, true, '0', '0', '0', '0', '0', '0', '0', '0', 'z', null, '1970-01-01', '1969-12-31 20:00:00.125', null, null, null),
  -- In Los Angeles, both of these are at half past one.
  (9, true, '0', '0', '0', '0', '0', '0', '0', '0', 'z', null, '2026-11-01', '2026-11-01 08:30:00Z', null, null, null),
  (10, true, '0', '0', '0', '0', '0', '0', '0', '0', 'z', null, '2026-11-01', '2026-11-01 09:30:00Z', null, null, null)
  as t(id, flag, tiny, small, whole, big, single, precise, money, huge, words, bytes, day, moment, items, grid, pairs);

-- Hive has none of these types.
create temporary view wider as
select *, timestamp_ntz '1500-03-01 01:02:03.000004' local_time, interval '1-2' year to month months,
  interval '1 02:03:04.5' day to second span
from wide;

create table source using parquet as select * from wide;
create table orc stored as orc tblproperties ('orc.compress' = 'ZLIB') as select * from source;
create table avro stored as avro as select * except (tiny, small) from source;
create table text stored as textfile as select * from source;
create table sequence stored as sequencefile as select * from source;
create table escaped
row format delimited fields terminated by ',' escaped by '\\' collection items terminated by ' '
  map keys terminated by '='
tblproperties ('serialization.null.format' = 'nil')
as select id, words, items, map(id, words) pairs, array(words, 'x y') list from source;
create table spark_orc using orc as select * from wider;
create table spark_avro using avro options (compression 'zstandard') as select * except (tiny, small) from wider;

-- Columns are added after some rows are written.
create table orc_grown (id int, words string) partitioned by (p string) stored as orc;
create table avro_grown (id int, words string) partitioned by (p string) stored as avro;
create table text_grown (id int, words string) partitioned by (p string) stored as textfile;
from source
insert into orc_grown partition (p = 'a/b') select id, words
insert into avro_grown partition (p = 'a/b') select id, words
insert into text_grown partition (p = 'a/b') select id, words;
alter table orc_grown add columns (money decimal(10, 2));
alter table avro_grown add columns (money decimal(10, 2));
alter table text_grown add columns (money decimal(10, 2));
from source
insert into orc_grown partition (p) select id, words, money, 'c'
insert into avro_grown partition (p) select id, words, money, 'c'
insert into text_grown partition (p) select id, words, money, 'c';

-- The same files under other names and wider types.
create external table orc_renamed (ID bigint, banner boolean, tiny int, single double) stored as orc location '$BASE/orc';
create external table text_renamed (id bigint, banner string, tiny double) stored as textfile location '$BASE/text';
insert overwrite directory '$BASE/orc_unnamed' using orc select id _col0, words _col1 from source;
create external table orc_unnamed (id int, words string, added int) stored as orc location '$BASE/orc_unnamed';
create external table avro_evolved stored as avro location '$BASE/avro' tblproperties ('avro.schema.literal' = '{
  "type": "record", "name": "evolved", "aliases": ["$DB.avro"], "fields": [
    {"name": "id", "type": ["null", "long"], "default": null},
    {"name": "phrase", "type": ["null", "string"], "default": null, "aliases": ["words"]},
    {"name": "added", "type": "string", "default": "none"}]}');

create table avro_unions using avro options (avroSchema '{
  "type": "record", "name": "unions", "fields": [
    {"name": "id", "type": ["int", "long"]},
    {"name": "either", "type": ["null", "int", "string"]},
    {"name": "size", "type": {"type": "enum", "name": "size", "symbols": ["small", "large"]}},
    {"name": "pair", "type": [{"type": "fixed", "name": "pair", "size": 2}, "null"]}]}')
as select bigint(id) id,
  case id % 3 when 1 then named_struct('member0', id, 'member1', null) when 2 then named_struct('member0', null, 'member1', 'x') end either,
  if(id > 5, 'large', 'small') size, if(id = 2, null, x'0102') pair
from source;

-- Text as people really write it.
insert overwrite directory '$BASE/messy' using text
select /*+ coalesce(1) */ * from values
  ('1|1.5|TRUE|2026-1-2|2026-01-02 3:4:5|1.005|QUJD|1,,x|a:1,a:2,b,\\N:3|1,2,3'),
  (' 1| 1.5f |1|2026-02-30|2026-01-02| 2 |no!|\\N|:|'),
  ('1.9|inf|t|20260102|2026-01-02T03:04:05|1e2|QQ|,|x:y|\\N'),
  ('2147483648|-Infinity|| 2026-01-02|2026-03-08 02:30:00.1234567|1000||1|a:1:2|,'),
  ('+7|.5|false|2026-01-02 03:04:05|2026-11-01 01:30:00|.5|Q|||1|extra|more'),
  (''),
  ('-.5|1e400|NULL|1500-02-28|2026-01-02 25:61:00|x');
create external table messy (
  whole int, precise double, flag boolean, day date, moment timestamp, money decimal(5, 2), bytes binary,
  items array<int>, pairs map<string, int>, nested struct<a: int, b: string>)
row format delimited fields terminated by '|' collection items terminated by ',' map keys terminated by ':'
location '$BASE/messy';

insert overwrite directory '$BASE/open_csv' using text
select /*+ coalesce(1) */ * from values
  ('a,"b,c","d ""e"" f"'), ('"g \\" h",i\\j,"k\\\\l"'), (',"",'), (''), ('m'), ('one, "two",th"re"e,four'), ('n,"open');
create external table open_csv (a string, b string, c string)
row format serde 'org.apache.hadoop.hive.serde2.OpenCSVSerde' location '$BASE/open_csv';

create table delta_plain using delta partitioned by (flag, words) as select * except (limited) from source where id < 5;
create table delta_mapped using delta partitioned by (flag)
tblproperties ('delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name', 'delta.checkpointInterval' = '2')
as select * except (limited) from source;
delete from delta_mapped where id in (1, 6, 7);
alter table delta_mapped rename column words to phrase;
alter table delta_mapped rename column nested.note to remark;
alter table delta_mapped add column added int;
update delta_mapped set added = 1 where id = 9;

insert overwrite directory '$BASE/variant' using parquet select 1 id, array(parse_json('{"a": 1}')) loose;
