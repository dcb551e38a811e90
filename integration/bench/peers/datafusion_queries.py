"""Queries in DataFusion, in one process. The arguments are CORES QUERIES OUTPUT TABLES, each of the last three a folder.

It prints the time of the queries alone.
"""

import json
import sys
import time
from pathlib import Path

from datafusion import SessionConfig, SessionContext

cores, (queries, output, tables) = int(sys.argv[1]), map(Path, sys.argv[2:])
# As floats, a query's 0.06 + 0.01 would miss the decimal 0.07.
config = SessionConfig().with_target_partitions(cores).set("datafusion.sql_parser.parse_float_as_decimal", "true")
context = SessionContext(config)
for table in tables.iterdir():
    context.register_parquet(table.name, str(table))
output.mkdir()
total = 0.0
for query in sorted(queries.iterdir()):
    start = time.perf_counter()
    batches = context.sql(query.read_text().replace("year(", "extract(year from ")).collect()
    seconds = time.perf_counter() - start
    total += seconds
    print("part", query.name, seconds)
    rows = (json.dumps(row, default=str) for batch in batches for row in batch.to_pylist())
    (output / query.name).write_text("\n".join(rows))
print("seconds", total)
