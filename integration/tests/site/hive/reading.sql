create database {db} location '{root}/db';
use {db};
set spark.sql.session.timeZone = UTC;

-- Values that folders must escape, and NULL. One partition is elsewhere, one has no folder, and a folder has no partition.
create table orders (id bigint comment 'counts up', Total decimal(9,2)) partitioned by (day date, city string) stored as orc;
insert into orders values (1, 1.5, date'2026-12-01', 'Oslo'), (2, 2.5, date'2026-12-01', 'S/H: 50% = #1'),
  (3, null, date'2026-12-02', null), (4, 4.5, null, 'São Paulo'), (5, 5.5, date'2026-12-02', 'it\'s, {a}*');
insert overwrite directory '{root}/elsewhere/day=1999-01-01' using orc select 6L id, 6.5::decimal(9,2) total;
insert overwrite directory '{root}/db/orders/day=2026-12-09/city=Ghost' using orc select 7L id, 7.5::decimal(9,2) total;
alter table orders add partition (day = '2026-12-03', city = 'Far') location '{root}/elsewhere/day=1999-01-01'
  partition (day = '2026-12-04', city = 'Empty');

-- Spark's own table, whose columns Hive cannot see.
create table visits (Page string, hour int, hits bigint) using csv options (sep '|') partitioned by (hour);
insert into visits values ('a|b', 1, 1), ('c', null, 10);
alter table visits add columns (Agent string);
insert into visits values ('d', 3, 'curl', 2);

-- The test renames a column of this one, and gives it the files of the others as partitions.
create table mixed (id int, old string) partitioned by (kind string) row format delimited fields terminated by ';' stored as textfile;
insert into mixed values (1, 'one', 'text');
alter table mixed add columns (added double);
insert into mixed values (2, 'two', 2.5, 'later');
create table as_parquet stored as parquet as select 3 id, 'three' name, 3.5d added;
create table as_orc stored as orc as select 4 id, 'four' name;

create table codes (code char(4), label varchar(9), parts struct<a: char(2), b: array<string>>) stored as parquet;
insert overwrite directory '{root}/db/codes' using parquet
  select * from values ('ab', 'x', named_struct('a', 'p', 'b', array('q'))), ('abcd', 'y ', null) t(code, label, parts);

create table odd (id int, v variant) using parquet;
insert into odd select 1, parse_json('{}');
alter table odd add columns (n int default 5);

create view cities (place, n) as select city, count(*) c from orders group by city;
create view all_visits as select * from visits;
alter table visits add columns (later int);
