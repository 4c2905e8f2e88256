"""Run the `diffgen` command as `python -m flows.cli`."""

from flows.cli.main import main

main()
