"""Lay a statement out as a record for OpenDP's registry of differential privacy deployments.

The fields are those of that registry's records as of September 2026. The key `ledger` is ours.
"""

import re
from collections.abc import Iterable
from typing import Any

from diffgen.spec.epsilon_delta import exact, exact_delta
from flows.statement import passages
from flows.statement.facts import Facts
from flows.statement.passages import NOT_GIVEN

# The registry's tier for a record that has all its fields.
FULL_TIER = 3
_PRODUCT_TYPES = {"release": "Synthetic data", "tree": "Machine learning model"}


def registry_record(facts: Facts) -> dict[str, Any]:
    budget, given = facts.budget, facts.given
    first = min((row["released_on"] for row in facts.published), default=None)
    kinds = {row["kind"] for row in facts.releases.values()}
    products = (product for kind, product in _PRODUCT_TYPES.items() if kind in kinds)
    is_many = len(facts.versions) > 1 or any(series.size > 1 for series in budget.series)
    decisions = (
        f"{row['name']} v{row['version']} was {row['decision']} on {row['decided_on']}, by "
        f"{row['decided_by']}"
        for row in facts.decisions
    )
    deployment = {
        "basic": {
            "name": f"Releases of {budget.owner}",
            "data_curators": [{"data_curator_name": given.data_curator or NOT_GIVEN}],
            "intended_use": given.intended_use or NOT_GIVEN,
            "data_product_type": next(products, "Summary statistics"),
            "data_product_region": given.region or NOT_GIVEN,
            "description": given.description or NOT_GIVEN,
            "publication_date": first and first.isoformat(),
            "data_product_sector": given.sector or NOT_GIVEN,
        },
        "dp_variant": {
            "variant_name": passages.variant(facts),
            "data_domain": f"Any rows in {passages.listed(budget.members)}, read under the public "
            "categories and bounds of the published specs.",
            "unprotected_quantities": _items(passages.outside(facts)),
        },
        "privacy_loss": {
            "privacy_unit": _unit_level(facts),
            "privacy_unit_details": " ".join(passages.unit(facts)),
            "privacy_parameters": _parameters(facts),
            "privacy_parameters_details": " ".join(passages.guarantee(facts)),
        },
        "deployment_model": {
            "model_name": "Central",
            "model_name_details": " ".join(passages.trust(facts)),
            "actors": _items(
                [
                    f"Curator: {given.data_curator or NOT_GIVEN}",
                    f"Recipients: {given.recipients or NOT_GIVEN}",
                    *decisions,
                ]
            ),
            "release_type": "Many releases" if is_many else "One release",
            "release_type_details": " ".join(passages.approvals(facts)),
            # Only periods show that new rows arrive. Without them the ledger cannot tell.
            "data_source_type": "Dynamic" if facts.has_periods else NOT_GIVEN,
            "access_type": "Non-interactive",
        },
        "accounting": {
            "post_processing": " ".join(passages.post_processing(facts)),
            "composition": _items(passages.composition(facts)),
        },
        "implementation": {
            "preprocessing_and_hyperparameter_tuning": given.tuning or NOT_GIVEN,
            "mechanisms": _items(passages.mechanisms(facts)),
            "justification": given.justification or NOT_GIVEN,
        },
        "administrative": {
            "sources": f"The public file's audit tables, up to {facts.last_entry_on}.",
            "registry_authors": [given.author or NOT_GIVEN],
        },
    }
    return {
        "url_slug": re.sub(r"[\W_]+", "-", budget.owner.lower()).strip("-"),
        "status": "Draft",
        "tier": FULL_TIER,
        "deployment": deployment,
        "ledger": _ledger(facts),
    }


def _items(sentences: Iterable[str]) -> str:
    """A Markdown list, as the registry shows its texts as Markdown."""
    return "\n".join(f"- {sentence}" for sentence in sentences)


def _unit_level(facts: Facts) -> str:
    level = "Person-level" if facts.person else "Row-level"
    return f"{'Entity-level' if facts.child_sources else level}: {passages.unit_in_brief(facts)}"


def _parameters(facts: Facts) -> dict[str, float]:
    """A ρ stands for the whole only where one series is all that was charged."""
    budget = facts.budget
    parameters = {"epsilon": float(budget.spent)}
    if budget.delta_spent:
        parameters["delta"] = float(budget.delta_spent)
    if len(budget.charges) == 1 and (rho := budget.charges[0].get("rho")):
        parameters["rho"] = rho
    return parameters


def _ledger(facts: Facts) -> dict[str, Any]:
    budget = facts.budget
    return {
        "sources": list(budget.members),
        "written_on": facts.written_on,
        "spent": {"epsilon": exact(budget.spent), "delta": exact_delta(budget.delta_spent)},
        "cap": {"epsilon": exact(budget.cap), "delta": exact_delta(budget.delta_cap)},
        "series": [series.describe() for series in budget.series],
        "charges": facts.charges,
        "decisions": facts.decisions,
        "chain": {"position": facts.chain_links, "hash": facts.chain_hash},
        "given_in": facts.given_in,
        "not_given": [key for key, value in facts.given if value is None],
    }
