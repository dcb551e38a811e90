-- Loads the classes that most runs need, so that they can be archived.
drop database if exists testbed_warm_up cascade;
create database testbed_warm_up;
use testbed_warm_up;
create table a (id bigint, name string) partitioned by (day int) stored as orc;
insert into a partition (day) select id, 'x', 1 from range(2);
create table b stored as textfile as select * from a;
create table c using parquet as select * from b;
create table d stored as avro as select * from c;
create table e using delta as select * from d;
select name, count(*) from a join e using (name) group by 1 order by 1;
insert overwrite directory 's3a://test/testbed-warm-up' using csv select 1;
drop database testbed_warm_up cascade;
