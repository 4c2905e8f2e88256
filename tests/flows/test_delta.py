"""A spec's δ, from the plan to the published margins, with Gaussian noise and without."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from prefect.settings import PREFECT_API_URL, temporary_settings
from scipy import stats

from diffgen import Spec, anonymize
from diffgen.errors import DiffgenError, SpecError
from diffgen.measurements.noise import Noise
from diffgen.methods import release_steps as releasing
from diffgen.methods.planning import PlannedStep
from diffgen.privacy.budget import Cost
from diffgen.privacy.measuring import measure
from expectations.output import check_output
from flows import release, steward
from flows.cli.plan import plan
from flows.cli.release_summary import show_release
from flows.server.connecting import flush
from tests.support import Site, as_receipt, make_spec, people, until
from warehouse.ledger import chain
from warehouse.releases.output import of_release
from warehouse.releases.versions import find_release
from warehouse.storage.public_file import open_public

DELTA = Fraction("1e-9")
WITH_DELTA = {"method": "adaptive", "delta": "1e-9"}


@dataclass(frozen=True)
class StandIn:
    """Choices and counts, under zCDP or not as told, whatever the default method would decide."""

    spec: Spec
    concentrates: bool

    def plan(self, budget, rows):
        cost = budget.concentrated(self.spec.delta) if self.concentrates else budget
        return [PlannedStep("counts of the cut", cost, cost)]

    def run(self, counter, meter, kept):
        meter = meter.with_bound(self.spec.table.max_rows)
        if self.concentrates:
            meter.concentrate()
        domain, (*others, label) = self.spec.domain, self.spec.column_names
        meter.choose([np.arange(3)], meter.left / 10, "a choice", sensitivity=1, monotonic=True)
        first, *rest = (domain.counting_axes([name, label]) for name in others)
        details = measure(
            self.spec.table, counter, meter, "detail", rest, [meter.left / 4] * len(rest)
        )
        return details + measure(self.spec.table, counter, meter, "cut", [first], [meter.left])


@pytest.fixture
def gaussian(monkeypatch):
    monkeypatch.setattr(releasing, "method_of", lambda spec, *_: StandIn(spec, concentrates=True))


@pytest.fixture
def laplace(monkeypatch):
    monkeypatch.setattr(releasing, "method_of", lambda spec, *_: StandIn(spec, concentrates=False))


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    return Site.create(tmp_path_factory.mktemp("site"), delta="2.5e-9")


@pytest.fixture
def site(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    return site


def test_the_spec_spells_delta_one_way_and_refuses_what_cannot_be_used():
    spelled = {make_spec(delta=delta).to_json() for delta in ("1e-9", 1e-9, "0.0000000010")}
    assert len(spelled) == 1
    assert make_spec(delta=0, method="paper").to_json() == make_spec(method="paper").to_json()
    with pytest.raises(SpecError, match="delta: `method: paper` draws no Gaussian noise"):
        make_spec(delta="1e-9", method="paper")
    for bad in ("-1e-9", "0.5", "1e-31", "nan", "snan", "some", ""):
        with pytest.raises(SpecError, match="delta must be"):
            make_spec(delta=bad)


@pytest.mark.usefixtures("hasty_fits")
def test_the_default_method_is_charged_its_delta_whichever_noise_it_draws(site):
    receipt = site.release(**WITH_DELTA)
    assert (receipt["delta"], receipt["delta_exact"]) == (1e-9, "1e-9")
    assert receipt["budget"]["delta_left_exact"] == "1.5e-9"
    for table, delta in (("ledger", 1e-9), ("releases", 1e-9), ("budgets", 2.5e-9)):
        assert site.public(f"SELECT delta FROM audit.{table}") == [{"delta": delta}]
    assert site.problems() == []


def test_gaussian_noise_is_stored_restored_and_told(site, gaussian, capsys):
    receipt = site.release(**WITH_DELTA, keep=["job"])
    kept, *rest, links, distance = site.public("FROM audit.steps ORDER BY step")
    assert {(step["mechanism"], step["rho"]) for step in (kept, links, distance)} == {
        ("discrete Laplace", None)
    }
    assert {step["mechanism"] for step in rest} == {"exponential", "discrete Gaussian"}
    rho = Cost(Fraction("0.715")).concentrated(DELTA).rho
    assert sum(Fraction(step["rho_exact"]) for step in rest) == rho
    cut = Noise(rest[-1]["scale"], gaussian=True)
    with open_public(site.public_file) as public:
        restored = [table.noise for table in find_release(public, "people").measurements()]
    assert restored == [Noise(4), *(Noise(step["scale"], gaussian=True) for step in rest[1:])]
    assert site.public("SELECT noise_sd, error_margin FROM audit.tables WHERE suffix = ''") == [
        {"noise_sd": cut.sd, "error_margin": cut.margin()}
    ]
    assert site.problems() == []

    show_release(as_receipt(receipt), None)
    said = capsys.readouterr().out
    assert "at ε=1, δ=1e-9." in said
    assert f"ρ={float(rho):.4g} in all" in said
    assert "Its δ: cap 2.5e-9, spent 1e-9, left 1.5e-9." in said
    page = steward.report("people").read_text()
    assert "2.72 times as likely, plus a chance of δ = 1e-9." in page
    assert f"ρ = {float(rho):.4g}" in page


def test_an_unused_delta_is_told_too(site, laplace, capsys):
    show_release(as_receipt(site.release(**WITH_DELTA)), None)
    assert "no Gaussian noise" in capsys.readouterr().out
    assert "charged a δ, but drew no Gaussian noise" in steward.report("people").read_text()
    site.release()
    page = steward.report("people").read_text()
    assert "2.72 times as likely. " in page
    assert "the factor is 7.39, plus a chance of δ = 1e-9." in page


def test_without_a_delta_none_is_mentioned(tmp_path, capsys):
    site = Site.create(tmp_path)
    show_release(as_receipt(site.release()), None)
    page = steward.report("people", tmp_path / "page.html", warehouse=site.path).read_text()
    assert "δ" not in capsys.readouterr().out + page


@pytest.mark.parametrize("epsilon", [1, 10])
@pytest.mark.slow
def test_the_margin_macro_covers_95_percent_of_gaussian_sums(tmp_path, gaussian, epsilon):
    columns = {"a": {"values": list(range(4000))}, "b": {"values": list(range(5))}}
    site = Site.create(tmp_path, people(0).assign(a=0, b=0), cap=epsilon, delta=DELTA)
    site.release(**WITH_DELTA, epsilon=epsilon, columns=columns, label="b")
    sums = site.public(
        "SELECT sum(_noisy_count) AS n, released.margin('people', count(*)) AS margin "
        "FROM released.people GROUP BY a"
    )
    noise = (Cost(epsilon * Fraction("0.965")).concentrated(DELTA) * Fraction("0.9")).noise(1)
    assert {row["margin"] for row in sums} == {noise.margin(5)}

    def too_few(narrowing):
        covered = sum(abs(row["n"]) <= row["margin"] / narrowing for row in sums)
        return stats.binomtest(covered, len(sums), 0.95, alternative="less").pvalue < 1e-8

    assert not too_few(1)
    assert too_few(1.4)


def test_the_output_check_holds_steps_to_their_rho(gaussian):
    spec = make_spec(**WITH_DELTA)
    output = of_release(anonymize(people(), spec))
    assert all(
        verdict.passed
        for verdict in check_output(spec.name, spec.schema, output, spec.epsilon, spec.delta)
    )
    with pytest.raises(DiffgenError, match="fit the charge"):
        check_output(
            spec.without_delta().name,
            spec.without_delta().schema,
            output,
            spec.epsilon,
            spec.without_delta().delta,
        )
    for place in (0, -3):
        for field, factor, words in (("scale", 0.99, "wide enough"), ("rho", 2, "fit the charge")):
            steps = list(output.steps)
            steps[place] = replace(steps[place], **{field: getattr(steps[place], field) * factor})
            with pytest.raises(DiffgenError, match=words):
                check_output(
                    spec.name, spec.schema, replace(output, steps=steps), spec.epsilon, spec.delta
                )


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("UPDATE audit.steps SET rho_exact = '0.01'", "spend more than its charge"),
        ("UPDATE audit.releases SET delta_exact = '0'", "no charge of its own"),
        (
            "UPDATE audit.releases SET delta_exact = '1e-10';"
            "UPDATE audit.ledger SET delta_exact = '1e-10'",
            "spend more than its charge",
        ),
    ],
)
def test_the_audit_converts_rho_for_itself(site, gaussian, monkeypatch, edit, words):
    site.release(**WITH_DELTA)
    site.sql(edit)
    assert "release 1 was edited" in site.problems()
    monkeypatch.setattr(chain, "breaks", lambda *_: [])
    assert words in "; ".join(site.problems())


def planned(site, **keys):
    result = CliRunner().invoke(plan, [site.write_spec(**WITH_DELTA | keys)])
    assert result.exit_code == 0, result.exception
    return result.output


def test_the_plan_explains_rho(site, gaussian):
    found = steward.plan(make_spec(**WITH_DELTA, keep=["job"]))
    kept, cut, _, _ = found["steps"]
    assert (kept["rho"], kept["margin"]) == (None, Noise(4).margin())
    assert cut["margin"] == Noise(1 / math.sqrt(2 * cut["rho"]), gaussian=True).margin()
    assert (found["delta"], found["budget"]["runs_that_fit"]) == (1e-9, 2)
    said = planned(site, keep=["job"])
    assert "would spend ε=1, δ=1e-9 of people" in said
    assert f"Their ρ adds up to {cut['rho']:.4g}" in said
    assert "Its δ: cap 2.5e-9, left 2.5e-9, 1.5e-9 after this run." in said
    assert "buys nothing" not in said


def test_the_plan_says_when_delta_buys_nothing_or_does_not_fit(site, laplace):
    assert "δ buys nothing at this size" in planned(site)
    assert "δ" not in planned(site, delta=0)
    said = planned(site, delta="1e-8")
    assert "left 10, 9 after this run.\nIts δ: cap 2.5e-9, left 2.5e-9, too little." in said
    assert "This run would be refused" in said


def test_check_names_the_delta(site):
    assert "would spend ε=1, δ=1e-9" in steward.check(make_spec(**WITH_DELTA)).notes[-1]


@pytest.mark.slow
def test_prefect_is_told(site, gaussian, prefect_server):
    with temporary_settings({PREFECT_API_URL: prefect_server.api}):
        receipt = release(make_spec(**WITH_DELTA, name="with_delta"), site.path)
        flush()
    own = {"flow_run_id": {"any_": [receipt.flow_run_id]}}
    made = {a["key"]: a["data"] for a in prefect_server.post("/artifacts/filter", artifacts=own)}
    assert made["with-delta-receipt"]["delta"] == receipt.delta == 1e-9
    assert "| ρ |" in made["with-delta-steps"]
    assert "| 2.5e-9 | 1e-9 | 1.5e-9 |" in made["with-delta-budget"]
    wanted = {"resource": {"id": ["diffgen.release.with_delta"]}}
    (event,) = until(lambda: prefect_server.post("/events/filter", filter=wanted)["events"])
    told = {"version": 1, "budget_left": 9, "delta_left": 1.5e-9, "delta": "1e-9"}
    assert told.items() <= event["payload"].items()
