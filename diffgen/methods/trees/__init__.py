"""Private decision trees. Only `growth` and `criteria` see true counts."""
