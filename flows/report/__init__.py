"""Make the HTML report for analysts, from the public file alone."""
