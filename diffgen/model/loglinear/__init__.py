"""One log-linear model of all the measurements, from which rows are drawn."""
