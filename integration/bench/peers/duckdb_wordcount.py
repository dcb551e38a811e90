"""Word count in DuckDB. The arguments are CORES INPUT OUTPUT_FILE. It prints the time of the query alone."""

import sys
import time

import duckdb

cores, text, output = sys.argv[1:]
connection = duckdb.connect(config={"threads": int(cores), "preserve_insertion_order": False})
start = time.perf_counter()
connection.execute(
    """
    COPY (
        SELECT word, count(*) FROM (
            SELECT unnest(string_split(line, ' ')) AS word
            FROM read_csv($text, columns = {'line': 'VARCHAR'}, delim = '\t', header = false, auto_detect = false)
        ) GROUP BY word
    ) TO $output (FORMAT csv, DELIMITER '\t', HEADER false)
    """,
    {"text": text, "output": output},
)
print("seconds", time.perf_counter() - start)
