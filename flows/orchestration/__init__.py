"""The glue between a run and Prefect: what its server is told, and what it must never see.

`redaction` wraps the flows and tasks, `monitoring` and `artifacts` report on them, `attempts`
recognizes a retry, and `prefect_client` calls a server that may have gone.
"""
