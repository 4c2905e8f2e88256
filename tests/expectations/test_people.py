"""The output check sees wrong ids, constants, order and rules on the previous row."""

from dataclasses import replace

import pytest

from diffgen import Spec, anonymize
from diffgen.errors import DiffgenError
from expectations.output import check_output
from tests.conftest import hasten_fits
from tests.stays import COLUMNS, stays, stays_document
from warehouse.releases.output import of_release

SPEC = Spec.from_dict(stays_document(order_by="cost", rules=["previous(outcome) <> 'died'"]))


def output_of(frame, spec):
    with pytest.MonkeyPatch.context() as patch:
        hasten_fits(patch)
        patch.setattr("diffgen.synthesis.chunking.ROWS_A_CHUNK", 1000)
        return of_release(anonymize(frame, spec))


@pytest.fixture(scope="module")
def output():
    return output_of(stays(1200).assign(outcome="home"), SPEC)


def check(output, spec=SPEC):
    return check_output(spec.name, spec.schema, output, spec.epsilon, spec.delta)


def in_later_rows(column, value):
    return lambda rows: rows.assign(**{column: rows[column].mask(rows.patient.duplicated(), value)})


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda rows: rows.assign(stay=rows.patient), "ids are made up"),
        (lambda rows: rows.assign(patient=rows.patient - 10**14), "ids are made up"),
        (lambda rows: rows.assign(patient=rows.patient * 1.0), "ids are made up"),
        (lambda rows: rows.drop(columns="stay"), "ids are made up"),
        (lambda rows: rows.assign(patient=rows.patient.to_numpy()[::-1]), "lie together"),
        (in_later_rows("sex", "f"), "agree in what is constant"),
        (in_later_rows("cost", 0), "come in order"),
        (lambda rows: rows.assign(outcome="died"), "breaks a rule"),
        (lambda rows: rows.assign(sequence=1), "public domain"),
    ],
)
def test_spoiled_people_are_stopped(output, spoil, words):
    cut, rows, *rest = output.tables
    assert list(rows.more)
    assert check(output)
    with pytest.raises(DiffgenError, match=words):
        check(replace(output, tables=[cut, replace(rows, frame=spoil(rows.frame)), *rest]))


def test_rows_that_are_alike_in_their_constants_are_no_copies():
    frame = stays(1200).assign(income=lambda rows: rows.patient * 7919 % 100_000)
    income = {"type": "integer", "min": 0, "max": 100_000, "constant": True}
    columns = {"patient": COLUMNS["patient"], "income": income}
    spec = Spec.from_dict(stays_document(columns=columns, rules=None, keep=[], totals=None))
    output = output_of(frame, spec)
    assert output.tables[1].frame.duplicated().mean() > 0.4
    assert check(output, spec)
