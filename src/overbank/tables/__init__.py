"""Tables in and out: the one reader of users' tables, and the CSV files that we write."""

from overbank.tables.reader import column_kinds, read_table
from overbank.tables.results import read_result, write_table

__all__ = ["column_kinds", "read_result", "read_table", "write_table"]
