"""Fill the statement's HTML template."""

from diffgen.spec.epsilon_delta import in_words
from flows.report.templates import page_template
from flows.statement import passages
from flows.statement.facts import Facts
from warehouse.ledger.listing import as_lines

# The heading of each key of a spec's `statement`, in the page's order.
GIVEN_HEADINGS = {
    "data_curator": "Who publishes",
    "description": "What the data is",
    "intended_use": "What it is for",
    "recipients": "Who gets it",
    "region": "Region",
    "sector": "Sector",
    "justification": "Why these parameters",
    "tuning": "How the spec was chosen",
    "author": "Who wrote this part",
}


def render(facts: Facts) -> str:
    budget = facts.budget
    return page_template("statement").render(
        facts=facts,
        passages=passages,
        spent=in_words(budget.spent, budget.delta_spent),
        cap=in_words(budget.cap, budget.delta_cap),
        given=[
            (heading, key, getattr(facts.given, key)) for key, heading in GIVEN_HEADINGS.items()
        ],
        lines=as_lines(facts.charges),
    )
