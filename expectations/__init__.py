"""Private: Great Expectations suites for source, taxonomies and output, built from the spec."""
