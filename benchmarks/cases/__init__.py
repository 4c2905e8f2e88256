"""Build the benchmarks' cases from the files that their publishers ship."""
