"""The chain binds each entry to those before it, and its hashes confirm no guess at a held spec."""

import pytest

from tests.support import Site, people
from warehouse.ledger import chain
from warehouse.ledger.audit import audit_public

HELD = {"approval": "required", "columns": {"rich": {"values": ["no", "yes"]}}}


@pytest.fixture(scope="module")
def two_sites(tmp_path_factory):
    """Two stewards who have each had the same spec held."""
    sites = [Site.create(tmp_path_factory.mktemp("held"), people(10)) for _ in range(2)]
    for site in sites:
        site.release(**HELD)
    return sites


@pytest.fixture
def site(two_sites, copy_site, tmp_path):
    return copy_site(two_sites[0], tmp_path)


def test_a_held_versions_salt_is_fresh_and_is_not_published(two_sites):
    first, second = (site.sql("FROM audit.releases")[0]["salt"] for site in two_sites)
    assert first != second
    assert len(bytes.fromhex(first)) >= 16
    assert two_sites[0].public("SELECT salt FROM audit.releases") == [{"salt": None}]


def test_an_outsider_who_makes_the_same_request_gets_another_tag(two_sites):
    first, second = (site.sql("FROM audit.releases")[0] for site in two_sites)
    assert first["request_digest"] == second["request_digest"]
    assert not set(first["request_tag"].split(":")) & set(second["request_tag"].split(":"))


def test_an_edit_shows_though_its_own_link_was_made_to_match(site):
    with site.opened() as warehouse:
        run = warehouse.connection.execute
        later = warehouse.rows("DELETE FROM audit.chain WHERE position > 1 RETURNING *")
        run("DELETE FROM audit.chain; UPDATE audit.budgets SET epsilon_exact = '99'")
        chain.append(warehouse, "budget", 1)
        warehouse.insert("audit.chain", *later)
        assert chain.breaks(warehouse.connection) == ["the chain is broken at position 2"]


def test_a_charge_cannot_pay_for_two_releases_though_both_are_chained(site):
    with site.opened() as warehouse:
        warehouse.connection.execute(
            "INSERT INTO audit.releases "
            "SELECT * REPLACE (2 AS release_id, 2 AS version) FROM audit.releases"
        )
        chain.append(warehouse, "release", 2)
        problems = audit_public(warehouse.connection).problems
    assert "release 2 has no charge of its own that matches it" in problems
