"""Answer an analyst's SQL from the released rows, with a margin for each figure.

A query is checked and put in a plain form (`normalizing`), and its figures are told from its keys
(`tracing`). It then runs on the rows and on each replicate (`replicating`), and margins that the
replicates leave too narrow are widened (`floors`). `answering` does all of that in turn.
"""
