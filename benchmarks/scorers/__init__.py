"""Judge released rows against a case, the same way for every method and peer."""
