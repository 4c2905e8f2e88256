"""The HTML report for analysts, made from the public file alone."""
