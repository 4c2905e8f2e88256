"""The `diffgen` command, and how failures become exit codes."""

import atexit
import gc
import sys

import click

from diffgen.errors import DiffgenError
from flows.cli import (
    ask,
    budget,
    check,
    decisions,
    demo,
    discover,
    evaluate,
    history,
    init,
    load,
    plan,
    published,
    risk,
    schema,
    serve,
    spending,
    statement,
)
from flows.cli.terminal import say, say_error, warehouse_option, working
from flows.run.callbacks import using_callbacks

# Python collects garbage after this many new objects, in place of 700. Searching the libraries'
# objects as they load costs seconds, and the price is that cycles are freed later.
OBJECTS_PER_COLLECTION = 100_000

COMMANDS = (
    *(demo.demo, load.load, budget.budget, discover.discover, init.init, check.check, plan.plan),
    *(spending.release, ask.ask),
    *(serve.serve, published.export, published.report, evaluate.evaluate, spending.query),
    *(spending.tree, risk.risk, decisions.approve, decisions.reject, decisions.withdraw),
    *(history.audit, statement.statement, history.publish, history.recover, schema.schema),
)


class UnsortedGroup(click.Group):
    """A group whose help lists its commands in the order of a steward's work."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=UnsortedGroup,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="diffgen")
@warehouse_option
def cli() -> None:
    """Publish a sensitive table under a recorded privacy budget.

    Start with `diffgen demo`. Exit codes: 0 done, 1 a fault, 2 bad usage, spec or file, 3 the data
    failed its checks, 4 the budget refused.
    """


def main() -> None:
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    # This spares the same search at exit.
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        with using_callbacks(on_message=say, progress=working):
            cli(prog_name="diffgen")
    except DiffgenError as error:
        sys.exit(say_error(error))
    except Exception as error:
        from warehouse.storage.database import is_disk_fault

        if not is_disk_fault(error):
            raise
        say(f"Error: the disk is full or cannot be written. What was stored is whole.\n{error}")
        sys.exit(1)
