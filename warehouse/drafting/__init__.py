"""Draft a spec from a table. A draft is read off private data, and says so."""

from warehouse.drafting.draft import Draft, draft_spec
from warehouse.drafting.writing import to_yaml

__all__ = ["Draft", "draft_spec", "to_yaml"]
