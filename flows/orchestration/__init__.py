"""The glue between a run and Prefect: what its server is told, and what it must never see.

`redaction` wraps the flows and tasks, and `monitoring`, `run_states` and `artifacts` report on
them. `decisions` and `waiting_runs` keep that true once a run is over. `attempts` recognizes a
retry, and `prefect_client` calls a server that may have gone.
"""
