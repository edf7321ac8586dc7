"""The one reader of tables: `read_grid` finds named, typed columns; `read_table` adds time."""

from plantloop.tables.columns import Column
from plantloop.tables.grid import Grid, read_grid
from plantloop.tables.table import Table, read_table

__all__ = ["Column", "Grid", "Table", "read_grid", "read_table"]
