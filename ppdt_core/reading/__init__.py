"""The one way that tables get into and out of the daemons and the command line."""

from ppdt_core.reading.reader import read_table
from ppdt_core.reading.settings import TableSettings
from ppdt_core.reading.writer import write_table

__all__ = ["TableSettings", "read_table", "write_table"]
