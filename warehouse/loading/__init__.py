"""Bring a file into the warehouse, as it was meant or not at all."""

from warehouse.loading.options import Mode, Options
from warehouse.loading.pipeline import load_file
from warehouse.loading.reading import Codebook, Column, Reading

__all__ = ["Codebook", "Column", "Mode", "Options", "Reading", "load_file"]
