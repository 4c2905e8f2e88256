"""One run that spends budget, as plain functions and values. Nothing here knows Prefect.

`stages.py` has the steps that every run takes, and `jobs/` has what differs between a release, a
query, a tree and a discovery.
"""
