"""Tell a configured Prefect server of decisions at once. Without one, the next run tells it."""

from diffgen.errors import DiffgenError
from flows import monitoring
from flows.arguments import AnyPath, opened
from flows.audience import AUDIENCE
from flows.run.receipt import take_news
from flows.server import connecting


def announce_decisions(name: str, warehouse: AnyPath) -> None:
    if not connecting.configured_url():
        return
    try:
        connecting.ready(None)
        with opened(warehouse) as held:
            news = take_news(held, name)
    except DiffgenError:
        AUDIENCE.get().say(f"Prefect was not told of this. The next run of {name} will tell it.")
        return
    monitoring.announce(news)
    connecting.flush()
