"""Keep a failure's message to one line of its run's log.

Prefect would repeat it each time it logs a failed state: twice for the task, and once for the flow.
"""

import logging

# The task runs and flow runs that have ended in a state of ours, until Prefect has logged that.
_failing = set[str]()


def log_state_by_name_only(run_id: str | None) -> None:
    """For a task run or a flow run that is about to return a failed state."""
    _failing.add(str(run_id))


def _without_repeats(record: logging.LogRecord) -> bool:
    run_id = vars(record).get("task_run_id") or vars(record).get("flow_run_id")
    if run_id not in _failing:
        return True
    if str(record.msg).startswith("Finished in state "):
        record.msg, record.args = str(record.msg).partition("(")[0], ()
        _failing.discard(run_id)
    return not str(record.msg).startswith("Task run failed with state")


for _name in ("prefect.task_runs", "prefect.flow_runs"):
    logging.getLogger(_name).addFilter(_without_repeats)
