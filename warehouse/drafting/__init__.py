"""This package writes specs: the private drafts of `init`, and the specs that a discovery finds.

A draft is read off private data, and says so. A discovered spec follows from noisy results alone.
"""

from warehouse.drafting.draft import Draft, draft_spec
from warehouse.drafting.table_drafts import TableDraft
from warehouse.drafting.yaml_writer import to_yaml

__all__ = ["Draft", "TableDraft", "draft_spec", "to_yaml"]
