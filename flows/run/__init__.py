"""One run that spends budget, as plain functions and values. Nothing here knows Prefect."""
