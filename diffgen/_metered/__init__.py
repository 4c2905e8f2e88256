"""Everything that touches true rows or counts. This is the code that a privacy review reads."""
