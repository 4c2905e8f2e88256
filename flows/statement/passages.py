"""Put a budget's facts into words. The page and the data hold the very same passages.

Each function gives the sentences on one topic, and only those that apply to this budget.
docs/privacy.md is their source.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from diffgen.spec.epsilon_delta import exact, exact_delta, in_words
from flows.statement.facts import Facts, Row
from warehouse.ledger.amounts import amount
from warehouse.ledger.listing import payments_of
from warehouse.ledger.series import series_in_words
from warehouse.storage.status import PUBLISHED, WITHDRAWN

NOT_GIVEN = "Not given"
# Past this ε, e^ε is given as a power of ten.
_LARGE_EPSILON = 10
_MECHANISMS = {
    "discrete Laplace": "adds whole-number noise to counts, under pure ε",
    "discrete Gaussian": "adds whole-number noise to counts, under zCDP",
    "discrete Gaussian, with a threshold": "names the values that enough units share",
    "permute-and-flip": "chooses what to count",
    "exponential": "chooses what to count",
    "sparse vector, with geometric noise": "decides whether there is enough data for a run",
}
_METHODS = {
    "adaptive": "counts each column, and then the small tables that a model of the counts so far "
    "gets most wrong, as MWEM and AIM do",
    "paper": "is DiffGen (Mohammed, Chen, Fung and Yu, KDD 2011), which generalizes each column "
    "and counts every combination",
    "laplace": "answers one query for counts or a sum",
    "discovery": "finds the columns' categories and bounds",
}


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def variant(facts: Facts) -> str:
    """The registry's name for the kind of guarantee."""
    return "Approximate DP" if facts.budget.delta_spent else "Pure DP"


def unit_in_brief(facts: Facts) -> str:
    if facts.child_sources:
        return f"one row of {facts.root_source}, with all the rows below it"
    return f"one person, by {facts.person}" if facts.person else "one row"


def unit(facts: Facts) -> Iterator[str]:
    sources = listed(facts.budget.members)
    if facts.child_sources:
        whole = (
            f"one row of {facts.root_source}, and every row of {listed(facts.child_sources)} that "
            "leads to it, however many there are"
        )
    elif facts.person:
        whole = f"all the rows that have one value of {facts.person}, however many there are"
    else:
        whole = "one row"
    yield (
        f"The privacy unit is {whole}. The guarantee compares what is published from {sources} "
        "with what would be published if one such unit were added or removed."
    )
    if facts.person and facts.has_periods:
        yield "That covers a unit's rows in all periods together."


def guarantee(facts: Facts) -> Iterator[str]:
    budget, epsilon = facts.budget, float(facts.budget.spent)
    # The factor is rounded up, so that it is never understated.
    odds = (
        f"{math.ceil(100 * math.exp(epsilon)) / 100:,.2f}"
        if epsilon < _LARGE_EPSILON
        else f"10^{math.ceil(10 * epsilon / math.log(10)) / 10:,.1f}"
    )
    plus = f", plus a chance of {exact_delta(budget.delta_spent)}" if budget.delta_spent else ""
    yield (
        f"All that the ledger records of {listed(budget.members)} up to its last entry, on "
        f"{facts.last_entry_on}, whether published or not, is together "
        f"differentially private at {in_words(budget.spent, budget.delta_spent)}. Adding or "
        f"removing one unit makes no outcome more than {odds} times as likely{plus}, whatever else "
        "someone knows."
    )
    if any(series.left for series in budget.series):
        yield "That already includes the releases that a series has yet to make."
    yield (
        f"The cap is {in_words(budget.cap, budget.delta_cap)}, and no charge that would pass it is "
        "accepted. The steward can change the cap, and each change is published."
    )
    if len(changes := facts.cap_changes) > 1:
        caps = (
            f"{in_words(amount(row, 'epsilon'), amount(row, 'delta'))} on {row['set_on']}"
            for row in changes
        )
        yield f"The caps were set to {listed(caps)}."


def composition(facts: Facts) -> Iterator[str]:
    budget = facts.budget
    yield (
        f"The ledger has {counted(len(budget.charges), 'charge')}. Each is recorded before its "
        "noise is drawn, and none is refunded, even if its result is lost, rejected or withdrawn. "
        f"Charges on the same rows add up, {'in ε and in δ' if budget.delta_spent else 'in ε'} "
        "(sequential composition)."
    )
    if facts.has_disjoint_periods:
        yield (
            "A row lies in one period, so charges for different periods do not add up. What counts "
            "as spent is the largest sum of charges that cover any one day (parallel composition)."
            + " Sources that share the budget are then added."
            * (len(budget.members) > 1)
        )
    elif facts.has_periods and facts.person:
        yield "A unit may have rows in every period, so no period has a budget of its own."
    for series in budget.series:
        charge = series.charge
        cost = in_words(amount(charge, "epsilon"), amount(charge, "delta"))
        each = f"Each release has ε={exact(series.part.epsilon)}."
        if charge["rho"]:
            each = (
                f"That is held as ρ={charge['rho']:.6g} of zero-concentrated privacy (zCDP), and "
                f"each release has ρ={float(series.part.rho):.4g}. Parts of ρ add up, and other "
                "charges may come between them (concurrent composition)."
            )
        yield (
            f"Charge {charge['charge_id']} paid {cost} once, on all the rows, for a series of "
            f"{counted(series.size, 'release')}. {each} {series_in_words(series.describe())}"
        )
    tests = {own["charge_id"] for own in budget.charges if own.get("test_for")}
    draws = payments_of(own for own in facts.charges if own["charge_id"] not in tests)
    if idle := sum(own["status"] == "abandoned" for own in draws):
        yield f"{counted(idle, 'run')} paid, and had stored nothing by then. That stays spent."


def mechanisms(facts: Facts) -> Iterator[str]:
    for method, number in Counter(row["method"] for row in facts.published).items():
        does = _METHODS.get(method, "grows a decision tree from noisy counts and choices")
        yield f"The method “{method}” made {counted(number, 'published version')}. It {does}."
    for name, number in facts.draws.items():
        does = _MECHANISMS.get(name, "draws noise")
        yield f"The mechanism “{name}” {does}: {counted(number, 'step')}."
    if len(facts.published) < len(facts.versions):
        yield "The methods and steps of a version that is not published are not public."
    software = sorted({f"diffgen {row['software_version']}" for row in facts.releases.values()})
    yield (
        f"All noise is drawn by the OpenDP library, through {listed(software or ['diffgen'])}. "
        "Counts and scores reach it as integers, so "
        "floating point cannot leak them. No seed can be set. audit.steps, in the public file, has "
        "each step's cost, sensitivity and scale."
    )


def post_processing(facts: Facts) -> Iterator[str]:
    if any(row["kind"] == "release" for row in facts.published):
        yield (
            "A model is fitted to the noisy counts, and synthetic rows are drawn from it. No such "
            "row stands for a real one, and any ids are made up."
        )
    yield (
        "Estimates, margins and every answer that an analyst gets follow from noisy results alone, "
        "and cost nothing more."
    )


def _entries(spec: Row, key: str) -> Iterator[Row]:
    """The columns or the rules of all a spec's tables."""
    for table in (spec, *spec.get("tables", {}).values()):
        found = table.get(key) or ()
        yield from found.values() if isinstance(found, dict) else found


def outside(facts: Facts) -> Iterator[str]:
    specs, budget = facts.specs, facts.budget
    found = any(row["kind"] == "discovery" for row in facts.published)
    yield (
        "The spec is published with no noise: the names of tables and columns, their categories "
        "and bounds, and any rules. It is taken to be public knowledge."
        + " What a charged discovery found is inside the guarantee."
        * found
    )
    if public := sorted({name for spec in specs for name in spec.get("public_tables", ())}):
        yield f"Declared public, and published whole with no noise: {listed(public)}."
    yield (
        "Looking at true data to choose the spec or ε, or to judge a release, is not recorded in "
        "the ledger. Nor is anything that was published by other means."
    )
    yield (
        "The guarantee starts at the source tables. It does not cover earlier steps that mix "
        "people's rows, such as ranking or imputing"
        + (", or the making of the survey weights." if any(s.get("weight") for s in specs) else ".")
    )
    if facts.child_sources:
        several = f"Someone who lies below k rows of {facts.root_source}"
    elif facts.person:
        several = f"Someone who has k different values of {facts.person}"
    else:
        several = "A row is protected, and not a person. Someone with k rows"
    yield f"{several} is protected at k times the ε{', and a larger δ' * bool(budget.delta_spent)}."
    if facts.has_disjoint_periods:
        yield "The steward has promised that a row never moves to another period."
    yield "Any other table of the same people has its own budget, unless the two are made to share."
    if facts.separate_from:
        yield f"The steward declared that none of these people is in {listed(facts.separate_from)}."
    entries = (own for spec in specs for key in ("columns", "rules") for own in _entries(spec, key))
    is_exact = any(own.get("otherwise") == "fail" for own in entries)
    yield (
        "Whether a run was refused can depend on true data, with no noise: if the source cannot be "
        "read row by row, if the steward's own checks fail, or, in a spec with no schedule or "
        "period, if a single row is faulty or there are fewer rows than it asks for."
        + " A published spec also says `otherwise: fail`, which stops at one row."
        * is_exact
        + " Operators see such refusals, and how long each run took. Outsiders can see that an "
        "expected release is missing, and whoever watches the public file as it is written can "
        "time a run."
    )
    if facts.decisions:
        yield (
            "Decisions and their reasons are published with no noise. One that was made with true "
            "rows in view reveals something of them. A withdrawal takes back no copy."
        )
    if any(version.status == WITHDRAWN for version in facts.versions):
        yield (
            "The spec of a withdrawn version is no longer public, so this list does not cover what "
            "it declared public. A statement from an earlier public file does."
        )
    if budget.delta_spent and any(row["kind"] == "discovery" for row in facts.releases.values()):
        yield "With a chance of up to δ for each unit, a discovery names a value that only it has."


def trust(facts: Facts) -> Iterator[str]:
    yield (
        "The steward holds the true data, and is trusted with it, as is anyone who can open the "
        "warehouse. Everyone else gets only the public file, and need not be trusted. They cannot "
        "query the true data."
    )
    yield (
        "Whoever can write both the warehouse and the public file could rewrite this history. To "
        f"rule that out, keep this: link {facts.chain_links:,} of audit.chain has the hash "
        f"{facts.chain_hash}, in every later public file too."
    )


def approvals(facts: Facts) -> Iterator[str]:
    statuses = Counter(version.status for version in facts.versions)
    if statuses:
        tally = listed(f"{number:,} {status}" for status, number in statuses.items())
        yield f"Of {counted(len(facts.versions), 'version')}: {tally}."
    is_public = (own for own in facts.versions if own.status == PUBLISHED)
    if unasked := sum(not own.decision for own in is_public):
        yield f"{counted(unasked, 'published version')} needed no approval, and had none."
    if facts.decisions:
        yield "Each name is as it was typed. diffgen does not check who decides."
