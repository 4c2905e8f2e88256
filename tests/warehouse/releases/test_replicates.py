"""Replicates are stored as weights, and plain SQL sees each one as a table like the rows."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from diffgen import Release, Spec, anonymize
from diffgen.errors import DiffgenError, UsageError
from diffgen.schema import limits, tables
from diffgen.schema.tables import MadeUpIds
from diffgen.synthesis.chunks import StoredChunk
from expectations.output import check_output
from flows import steward
from flows.run.jobs import release_job
from tests.conftest import hasten_fits
from tests.stays import stays, stays_document
from tests.support import COLUMNS, MONTHLY, Site, people
from warehouse.releases import package, weights
from warehouse.releases.output import of_release
from warehouse.storage import packing, views

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("hasty_fits")]

KEYED = {"n": {"type": "key"}, "rich": {"values": ["no", "yes"]}}
EACH_MONTH = {"period": MONTHLY, "columns": KEYED, "min_rows": 0}
TYPED = COLUMNS | {
    "gain": COLUMNS["gain"] | {"sql_type": "DECIMAL(12,2)", "decimals": 2},
    "age": COLUMNS["age"] | {"sql_type": "UTINYINT"},
    "seen_on": {"type": "date", "min": "2024-01-01", "max": "2024-12-31"},
}


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    return Site.create(tmp_path_factory.mktemp("site"), cap=10**8)


@pytest.fixture
def drawn(monkeypatch, tmp_path):
    """The releases that were stored, in turn."""
    monkeypatch.chdir(tmp_path)
    releases, stored_chunks = [], Release.stored_chunks

    def spy(release):
        releases.append(release)
        return stored_chunks(release)

    monkeypatch.setattr(Release, "stored_chunks", spy)
    return releases


def frame(site, query):
    return pd.DataFrame(site.public(query))


def sizes(site, table):
    in_turn = "GROUP BY _replicate ORDER BY _replicate"
    found = site.public(f"SELECT count(*) AS n FROM released.{table} {in_turn}")
    return [row["n"] for row in found]


def drawn_sizes(release):
    return sum(chunk.copies.sum(0) for (chunk,) in list(release.stored_chunks())).tolist()


def types(site, table):
    return [(c["column_name"], c["column_type"]) for c in site.public(f"DESCRIBE released.{table}")]


@pytest.mark.parametrize("is_huge", [False, True])
def test_each_replicate_has_the_rows_that_python_gives(site, drawn, monkeypatch, is_huge):
    if is_huge:
        monkeypatch.setattr(limits, "STORED_ROWS", 450)
        monkeypatch.setattr(limits, "SAMPLE_ROWS", 450)
    receipt = site.release(method="adaptive", columns={"n": {"type": "key"}} | TYPED, replicates=5)
    release = drawn[0]
    assert receipt["margin_factor"] == release.margin_factor
    assert (release.copies > 1) == is_huge
    for name in ("people_replicates", "people_v1_replicates"):
        assert types(site, name) == [*types(site, "people_rows"), ("_replicate", "BIGINT")]
        assert sizes(site, name) == drawn_sizes(release)
    for number, expected in enumerate(release.replicates(), 1):
        rows = frame(site, f"FROM released.people_replicates WHERE _replicate = {number}")
        assert rows.n.is_unique
        assert set(rows["_weight"]) == {1}
        assert Counter(zip(rows.age, rows.job, strict=True)) == Counter(
            zip(expected.age, expected.job, strict=True)
        )
        assert float(rows.gain.sum()) == pytest.approx(expected.gain.sum())
    assert site.public("SELECT margin_factor, empty_margin, verdict FROM audit.releases") == [
        {name: getattr(release, name) for name in ("margin_factor", "empty_margin", "verdict")}
    ]
    assert site.problems() == []


@pytest.mark.parametrize("is_huge", [False, True])
def test_people_are_copied_whole_and_in_order_with_ids_of_their_own(
    tmp_path, drawn, monkeypatch, is_huge
):
    if is_huge:
        monkeypatch.setattr(limits, "STORED_ROWS", 450)
        monkeypatch.setattr(limits, "SAMPLE_ROWS", 450)
    site = Site.create(tmp_path, stays(1000), cap=100)
    site.run(release_job(Spec.from_dict(stays_document(replicates=3))))
    assert types(site, "stays_replicates")[:-1] == types(site, "stays_rows")

    def histories(rows):
        values = pd.Series(
            zip(rows.sex, rows.outcome, rows.cost, pd.to_datetime(rows.left), strict=True)
        )
        return sorted(values.groupby(rows.patient.to_numpy()).agg(tuple))

    for number, expected in enumerate(drawn[0].replicates(), 1):
        rows = frame(site, f"FROM released.stays_replicates WHERE _replicate = {number}")
        assert histories(rows) == histories(expected)
        assert rows.stay.is_unique
        assert set(np.diff(rows.stay)[np.diff(rows.patient) == 0]) == {1}
        assert np.count_nonzero(np.diff(rows.patient)) == rows.patient.nunique() - 1
    assert_audited_without_reading(site, monkeypatch)


def assert_audited_without_reading(site, monkeypatch):
    """Replicates may be billions of rows, so their views must be known by their SQL."""
    read, summary = [], vars(views)["_summary"]
    monkeypatch.setattr(views, "_summary", lambda c, query: read.append(query) or summary(c, query))
    assert site.problems() == []
    assert [query for query in read if "_replicate" in query] == []


def test_periods_of_every_form_have_as_many_replicates_and_no_id_twice(site, drawn, monkeypatch):
    monkeypatch.setattr(packing, "PLAIN_VERSIONS", 1)
    for month, count in (("01", 3), ("02", 3), ("03", 4), ("02", 2)):
        site.release(on=f"2024-{month}", replicates=count, **EACH_MONTH)
    first, _, third, fourth = map(drawn_sizes, drawn[:4])
    expected = np.sum([first + first[:1], third, fourth * 2], axis=0).tolist()
    assert sizes(site, "people_periods_replicates") == expected
    assert types(site, "people_periods_replicates")[:-1] == types(site, "people_periods_rows")
    rows = frame(site, "FROM released.people_periods_replicates")
    assert not rows.duplicated(["_replicate", "n"]).any()
    shown = {("2024-01", 1), ("2024-03", 3), ("2024-02", 4)}
    assert set(zip(rows["_period"], rows["_version"], strict=True)) == shown
    assert sizes(site, "people_v4_replicates") == fourth
    assert_audited_without_reading(site, monkeypatch)


def names(site):
    listed = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'released'"
    return {row["table_name"] for row in site.public(listed)}


def test_periods_have_replicates_only_while_every_one_of_them_has(site, drawn):
    for month, count in (("01", 2), ("02", 0)):
        site.release(on=f"2024-{month}", replicates=count, **EACH_MONTH)
    assert {name for name in names(site) if "replicates" in name} == {"people_v1_replicates"}
    assert site.public("SELECT margin_factor FROM audit.releases WHERE version = 2") == [
        {"margin_factor": None}
    ]
    assert site.problems() == []
    steward.withdraw("people", version=2, by="The officer")
    assert sizes(site, "people_periods_replicates") == drawn_sizes(drawn[0])


def test_ids_that_would_reach_the_next_period_move_out_of_its_way(site, drawn, monkeypatch):
    """Here a month has 310 ids, and about 250 rows."""
    for module in (weights, tables):
        monkeypatch.setattr(module, "IDS_A_DAY", 10)
    for month in ("01", "03"):
        site.release(on=f"2024-{month}", epsilon=100, **EACH_MONTH)
    rows = frame(site, "FROM released.people_periods_replicates")
    assert not rows.duplicated(["_replicate", "n"]).any()
    assert rows.n.min() > 999 * MadeUpIds.first


@pytest.mark.parametrize("is_packed", [False, True])
def test_nothing_of_the_replicates_is_public_before_approval_or_after_withdrawal(
    site, drawn, monkeypatch, is_packed
):
    monkeypatch.setattr(packing, "PLAIN_VERSIONS", 0 if is_packed else 12)
    fields = "SELECT margin_factor, empty_margin, verdict FROM audit.releases"

    def is_hidden():
        content = site.public_file.read_bytes()
        assert site.problems() == []
        return (
            set(site.public(fields)[0].values()) == {None}
            and names(site) == set()
            and b"people_v1_weights" not in content
            and drawn[0].verdict.encode() not in content
        )

    assert "margin_factor" not in site.release(approval="required")
    assert is_hidden()
    steward.approve("people", by="The officer")
    assert site.public(fields) == site.sql(fields)
    assert sizes(site, "people_replicates") == drawn_sizes(drawn[0])
    assert not is_hidden()
    steward.withdraw("people", by="The officer")
    assert is_hidden()


REPLACE = "CREATE OR REPLACE VIEW released.people_v1_"


@pytest.mark.parametrize(
    ("is_packed", "damage", "said"),
    [
        (False, "UPDATE released.people_v1_weights SET _weight = list_reverse(_weight)", "edited"),
        (False, "DROP TABLE released.people_v1_weights", "removed"),
        (False, "DROP VIEW released.people_v1_replicates", "removed"),
        (
            False,
            REPLACE + "replicates AS SELECT *, 1 AS _replicate FROM released.people_rows",
            "edited",
        ),
        (True, "DELETE FROM {pack} WHERE rich = 'no'", "edited"),
        (True, "DROP TABLE {pack}", "removed"),
        (True, "DROP VIEW released.people_v1_weights", "removed"),
    ],
)
def test_damage_to_the_weights_or_their_view_is_found_and_mended(
    site, drawn, monkeypatch, is_packed, damage, said
):
    monkeypatch.setattr(packing, "PLAIN_VERSIONS", 0 if is_packed else 12)
    site.release(on="2024-01", replicates=3, **EACH_MONTH)
    everything = "FROM released.people_periods_replicates ORDER BY ALL"
    rows = site.sql(everything)
    site.sql(damage.format(pack=pack_of_weights(site)))
    assert f"released.people_v1_replicates was {said}" in site.problems()
    steward.recover()
    assert (site.sql(everything), site.problems()) == (rows, [])


def pack_of_weights(site):
    with site.opened() as warehouse:
        packs = packing.packs_of(warehouse.connection, "people", ["_replicates"])
    return packs["_replicates"].get(1)


def test_a_pack_that_was_edited_behind_a_sound_copy_is_found(site, monkeypatch):
    monkeypatch.setattr(packing, "PLAIN_VERSIONS", 0)
    site.release(on="2024-01", replicates=3, **EACH_MONTH)
    site.sql(
        f"CREATE TABLE released._pack_0 AS FROM released.people_v1_weights; {REPLACE}weights AS "
        f"FROM released._pack_0; UPDATE {pack_of_weights(site)} SET _weight = [1, 1, 1]"
    )
    assert site.problems() == ["released.people_v1_weights does not show what was stored"]


@pytest.mark.parametrize("change", ["margin_factor = 0.1", "empty_margin = 0", "verdict = 'Good.'"])
def test_an_edited_factor_or_verdict_is_found(site, change):
    site.release(columns=KEYED)
    site.sql(f"UPDATE audit.releases SET {change}")
    assert "release 1 was edited" in site.problems()


def test_a_release_named_like_the_replicates_of_another_keeps_its_name(site):
    site.release(name="people_replicates")
    site.release()
    assert "_noisy_count" in dict(types(site, "people_replicates"))
    assert len(sizes(site, "people_v1_replicates")) == 20
    assert len(sizes(site, "people_replicates_replicates")) == 20
    assert site.problems() == []


def test_a_column_may_be_named_like_one_of_ours(tmp_path):
    source = people().rename(columns={"rich": "_Replicate", "job": "_ID_step"})
    site = Site.create(tmp_path, source.assign(numbers=source.age))
    columns = {"n": {"type": "key"}, "_ID_step": COLUMNS["job"], "numbers": COLUMNS["age"]}
    site.release(columns=columns, label="_ID_step")
    assert types(site, "people_replicates")[:-1] == types(site, "people_rows")
    assert frame(site, "FROM released.people_replicates WHERE _replicate = 2").n.is_unique
    receipt = site.release(columns={"_Replicate": COLUMNS["rich"]}, label="_Replicate")
    assert "a column _replicate of their own" in receipt["advice"][-1]
    assert "margin_factor" not in receipt
    assert ("people_replicates" in names(site), site.problems()) == (False, [])


def test_replicates_are_exported_whole_and_a_large_package_has_their_weights(
    site, drawn, monkeypatch
):
    site.release(columns=KEYED, replicates=3)
    expected = drawn_sizes(drawn[0])
    for file, read in (("a.csv.gz", pd.read_csv), ("a.parquet", pd.read_parquet)):
        assert steward.export("people_replicates", file, version=1) == sum(expected)
        assert read(file).groupby("_replicate").size().tolist() == expected
    assert steward.export("people_v1_weights", "weights.csv") < sum(expected)
    with pytest.raises(UsageError, match="without `--rows`"):
        steward.export("people_replicates", "a.csv", rows=5)

    def resources(folder):
        described = json.loads(steward.export_all("people", folder)[-1].read_text())
        return {resource["name"]: resource for resource in described["resources"]}

    whole = resources("small")["people_replicates"]
    assert (whole["rows"], whole["margin_factor"]) == (sum(expected), drawn[0].margin_factor)
    assert whole["schema"]["primaryKey"] == ["_replicate", "n"]
    monkeypatch.setattr(package, "WHOLE_REPLICATES", 100)
    large = resources("large")
    assert "people_replicates" not in large
    assert large["people_weights"]["margin_factor"] == drawn[0].margin_factor
    copies = np.vstack(pd.read_parquet("large/people_weights.parquet")["_weight"])
    assert copies.sum(0).tolist() == expected


def test_weights_that_split_a_person_are_stopped(stays_output):
    spec, output = stays_output
    (rows, copies, heaped), *others = output.replicates[0].chunks
    copies[np.flatnonzero(rows.patient.duplicated())[0]] += 1
    spoiled = replace(output.replicates[0], chunks=[StoredChunk(rows, copies, heaped), *others])
    with pytest.raises(DiffgenError, match="copy people whole"):
        check_output("stays", spec.schema, replace(output, replicates=[spoiled]), spec.epsilon, 0)


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda rows, copies: (rows, copies[:, 1:]), "copy people whole"),
        (lambda rows, copies: (rows.assign(cost=-5), copies), "public domain"),
        (lambda rows, copies: (rows.assign(left=rows.admitted.min()), copies), "breaks a rule"),
        (lambda rows, copies: (rows.assign(stay=rows.stay - 1), copies), "ids are made up"),
    ],
)
def test_faulty_spare_rows_or_weights_are_stopped(stays_output, spoil, said):
    spec, output = stays_output
    *chunks, spare = output.replicates[0].chunks
    assert set(spare.rows["_weight"]) == {0}
    spoiled = replace(output.replicates[0], chunks=[*chunks, StoredChunk(*spoil(*spare[:2]))])
    with pytest.raises(DiffgenError, match=said):
        check_output("stays", spec.schema, replace(output, replicates=[spoiled]), spec.epsilon, 0)


def test_faulty_heaped_rows_are_stopped(stays_output):
    spec, output = stays_output
    first, *others = output.replicates[0].chunks
    first = first._replace(heaped=first.heaped.assign(cost=-5))
    spoiled = replace(output.replicates[0], chunks=[first, *others])
    with pytest.raises(DiffgenError, match="public domain"):
        check_output("stays", spec.schema, replace(output, replicates=[spoiled]), spec.epsilon, 0)


@pytest.fixture(scope="module")
def stays_output():
    spec = Spec.from_dict(stays_document(replicates=3))
    with pytest.MonkeyPatch.context() as patch:
        hasten_fits(patch)
        return spec, of_release(anonymize(stays(500), spec))
