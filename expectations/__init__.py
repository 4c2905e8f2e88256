"""Great Expectations suites: our checks, the steward's own, and the one that a spec implies."""
