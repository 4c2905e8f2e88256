"""A release that is all noise stays small, and says so."""

import numpy as np
import pandas as pd
import pytest

from diffgen import Release, anonymize
from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Measurement, Measurements
from diffgen.model.rows_per_person import OCTAVES
from diffgen.schema.axes import Axis
from diffgen.synthesis.noisy_total import NoisyTotal
from flows import steward
from flows.cli.release_summary import show_release
from tests.support import MONTHLY, Site, as_receipt, make_spec, people

pytestmark = pytest.mark.usefixtures("hasty_fits")

# Noise passes for a total of T rows once in T times, and here T would be over ten million.
TINY, SAID = "0.000001", "This release is all noise"


@pytest.mark.parametrize(
    ("total", "sd", "rows", "is_noise"),
    [
        (1_500_000, 1e6, 1000, True),
        (8_000_000, 1e6, 1000, True),
        (50_000_000, 1e6, 50_000_000, False),
        (40, 20, 40, True),
        (40, 8, 40, False),
        (0, 8, 0, True),
        (0, 0.01, 0, False),
    ],
)
def test_the_more_rows_a_total_claims_the_clearer_it_must_be(total, sd, rows, is_noise):
    spec = make_spec(method="paper")
    marginal = spec.table.marginal((Axis.whole(0, spec.columns[0]),))
    cut = Measurement("cut", marginal, np.array([total]), Noise.of_variance(sd**2))
    release = Release(spec, [cut], ())
    assert (release.total, release.row_count) == (total, rows)
    assert (release.noisy_total.is_noise, release.copies > 1) == (is_noise, rows > 1000)


@pytest.mark.parametrize("method", ["adaptive", "paper"])
@pytest.mark.parametrize("unit", ["row", {"column": "person"}])
def test_in_python(method, unit):
    for epsilon, is_noise in ((TINY, True), (1000, False)):
        release = anonymize(people(), make_spec(method=method, unit=unit, epsilon=epsilon))
        assert (SAID in "".join(release.advice)) == is_noise
        assert (len(release.rows()) <= 1000) == is_noise


@pytest.mark.parametrize(("rows", "is_noise"), [(6e6, True), (2e7, True), (2e8, False)])
def test_rows_must_be_clear_by_themselves_where_noise_hides_every_person(rows, is_noise):
    table = make_spec(method="paper", unit={"column": "person"}).table
    octaves = Axis.of(table.domain.view.context.size, OCTAVES.tolist())
    by_size, counts = table.view.capped(1).marginal((octaves,)), np.full(octaves.size, -(10**9))
    counts[0] = 0
    sizes = Measurement("sizes", by_size, counts, Noise.of_variance(3e7**2))
    marginal = table.capped(1).marginal((Axis.whole(0, table.columns[0]),))
    cut = Measurement("cut", marginal, np.array([int(rows)]), Noise.of_variance(2.5e6**2))
    total = NoisyTotal.of(table, Measurements([sizes, cut]))
    assert (total.estimate, total.is_noise) == (pytest.approx(rows, rel=0.05), is_noise)


def test_a_few_people_with_many_rows_are_not_noise():
    sizes = np.append(np.ones(3000, dtype=int), np.full(20, 5000))
    frame = people(sizes.sum()).assign(person=np.repeat(np.arange(len(sizes)), sizes))
    release = anonymize(frame, make_spec(method="paper", unit={"column": "person"}, epsilon=20))
    assert release.row_count == release.total > 2000


@pytest.mark.slow
def test_the_summary_the_report_and_the_views_of_a_period(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    site = Site.create(tmp_path, people(500))
    show_release(as_receipt(site.release(epsilon=TINY, period=MONTHLY, on="2024-02")), None)
    assert SAID in capsys.readouterr().out
    page = steward.report("people").read_text()
    assert (page.count(SAID), "rows, as estimated" in page) == (1, False)
    rows = pd.DataFrame(site.public("FROM released.people_periods_rows"), columns=["_weight"])
    assert rows["_weight"].sum() == len(rows) <= 1000
    assert site.public("SELECT DISTINCT verdict FROM released.people_links") == [
        {"verdict": "unknown"}
    ]
    assert site.problems() == []


@pytest.mark.slow
def test_the_report_of_such_a_release_of_format_2_says_so_too(tmp_path):
    old = Site.of_format(tmp_path, 2, "samples")
    for name in ("noise", "people"):
        page = steward.report(name, tmp_path / "page.html", warehouse=old.path).read_text()
        assert (SAID in page) == (name == "noise")
