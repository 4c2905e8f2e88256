"""This package brings a file into the warehouse as a table: as it was meant, or not at all.

`pipeline.py` runs the steps. A reader for each format gives rows of text, which are kept on disk by
column. Each column's type is then inferred from all of its cells, and the table is stored.
"""

from warehouse.loading.options import Mode, Options
from warehouse.loading.pipeline import load_file
from warehouse.loading.report import Codebook, LoadedColumn, LoadReport

__all__ = ["Codebook", "LoadReport", "LoadedColumn", "Mode", "Options", "load_file"]
