"""Made-up files, laid out as the publishers of the public data sets lay out theirs.

No row is real, and every call gives the same rows. In each table the label follows a plain rule.
"""

import csv
import gzip
import io
import zipfile
from itertools import product

import numpy as np
import pandas as pd
import yaml

from diffgen import Spec
from tests.support import ROOT

ADULT_SPEC = ROOT / "examples" / "adult" / "spec.yaml"
DEGREES = ["Assoc-voc", "Assoc-acdm", "Bachelors", "Masters", "Prof-school", "Doctorate"]
ROWS = 3000


class Draws:
    def __init__(self, seed, rows):
        self.random, self.rows = np.random.default_rng(seed), rows

    def words(self, text):
        return self.random.choice(text.split(), self.rows)

    def numbers(self, low, high):
        return self.random.integers(low, high + 1, self.rows)

    def chance(self, share):
        return self.random.random(self.rows) < share

    def marked(self, values, marker, share=0.1):
        return np.where(self.chance(share), marker, values.astype(str))


def adult(rows=ROWS, seed=0, unknown=0.02):
    """A degree earns more than 50K, but for one row in twenty."""
    draw = Draws(seed, rows)
    known = {column.name: column.values for column in Spec.from_file(ADULT_SPEC).columns}

    def category(name):
        return draw.words(" ".join(known[name]))

    education = category("education")
    return pd.DataFrame(
        {
            "age": draw.numbers(17, 90),
            "workclass": draw.marked(category("workclass"), "?", unknown),
            "fnlwgt": draw.numbers(12_000, 1_400_000),
            "education": education,
            "education-num": [known["education"].index(level) + 1 for level in education],
            "marital-status": category("marital-status"),
            "occupation": draw.marked(category("occupation"), "?", unknown),
            "relationship": category("relationship"),
            "race": category("race"),
            "sex": category("sex"),
            "capital-gain": draw.numbers(100, 99_999) * draw.chance(0.1),
            "capital-loss": draw.numbers(100, 4000) * draw.chance(0.05),
            "hours-per-week": draw.numbers(1, 99),
            "native-country": draw.marked(category("native-country"), "?", unknown),
            "income": np.where(np.isin(education, DEGREES) ^ draw.chance(0.05), ">50K", "<=50K"),
        }
    )


def bank():
    draw = Draws(1, ROWS)
    duration, called = draw.numbers(0, 1200), draw.chance(0.2)
    return pd.DataFrame(
        {
            "age": draw.numbers(18, 95),
            "job": draw.words("admin. blue-collar management retired self-employed unknown"),
            "marital": draw.words("married single divorced"),
            "education": draw.words("primary secondary tertiary unknown"),
            "default": draw.marked(draw.words("no"), "yes", 0.02),
            "balance": draw.numbers(-2000, 30_000),
            "housing": draw.words("no yes"),
            "loan": draw.words("no yes"),
            "contact": draw.words("cellular telephone unknown"),
            "day": draw.numbers(1, 31),
            "month": draw.words("jan feb mar apr may jun jul aug sep oct nov dec"),
            "duration": duration,
            "campaign": draw.numbers(1, 30),
            "pdays": np.where(called, draw.numbers(1, 800), -1),
            "previous": draw.numbers(1, 20) * called,
            "poutcome": np.where(called, draw.words("failure other success"), "unknown"),
            "y": np.where(duration > 1050, "yes", "no"),
        }
    )


def acs(year):
    """`N` stands among numbers, and an area's code starts with a zero."""
    draw = Draws(year, ROWS)
    age, housing = draw.numbers(0, 94), draw.words("1 1 1 1 1 1 2 3")

    def of_adults(values):
        return np.where(age < 15, "N", values.astype(str))

    return pd.DataFrame(
        {
            "PUMA": draw.words("01-01301 06-07502 17-03529 36-03710"),
            "AGEP": age,
            "SEX": draw.numbers(1, 2),
            "MSP": of_adults(draw.numbers(1, 6)),
            "HISP": draw.numbers(0, 4),
            "RAC1P": draw.numbers(1, 9),
            "NOC": np.where(housing == "1", draw.numbers(0, 6).astype(str), "N"),
            "NPF": draw.marked(draw.numbers(2, 9), "N"),
            "HOUSING_TYPE": housing,
            "OWN_RENT": np.where(housing == "1", np.where(age > 40, 1, 2), 0),
            "DENSITY": draw.words("20.5 310.2 4400.7 50100.1"),
            "INDP": of_adults(draw.numbers(170, 9900)),
            "INDP_CAT": of_adults(draw.numbers(0, 18)),
            "EDU": draw.marked(draw.numbers(1, 12), "N"),
            "PINCP": of_adults(100.0 * draw.numbers(-50, 3000)),
            "PINCP_DECILE": of_adults(draw.numbers(0, 9)),
            "POVPIP": draw.marked(draw.numbers(0, 501), "N"),
            "DVET": draw.marked(draw.numbers(1, 6), "N", 0.9),
            "DREM": draw.marked(draw.numbers(1, 2), "N"),
            "DPHY": draw.marked(draw.numbers(1, 2), "N"),
            "DEYE": draw.numbers(1, 2),
            "DEAR": draw.numbers(1, 2),
            "PWGTP": draw.numbers(1, 900),
            "WGTP": draw.numbers(1, 900) * (housing == "1"),
        }
    )


def diabetes():
    """A patient may have many stays. `?` is missing, while `None` is a test that was not made."""
    draw = Draws(2, ROWS)
    stays = draw.numbers(0, 8)
    return pd.DataFrame(
        {
            "encounter_id": np.cumsum(draw.numbers(1, 9000)),
            "patient_nbr": 9 * draw.numbers(10_000, 10_000 + ROWS),
            "race": draw.marked(draw.words("Caucasian AfricanAmerican Hispanic Asian Other"), "?"),
            "gender": draw.marked(draw.words("Female Male"), "Unknown/Invalid", 0.002),
            "age": [f"[{10 * decade}-{10 * decade + 10})" for decade in draw.numbers(0, 9)],
            "weight": draw.marked(draw.words("[50-75) [75-100) >200"), "?", 0.95),
            "admission_type_id": draw.numbers(1, 8),
            "discharge_disposition_id": draw.numbers(1, 28),
            "admission_source_id": draw.numbers(1, 25),
            "time_in_hospital": draw.numbers(1, 14),
            "num_lab_procedures": draw.numbers(1, 130),
            "num_procedures": draw.numbers(0, 6),
            "num_medications": draw.numbers(1, 80),
            "number_outpatient": draw.numbers(0, 40) * draw.chance(0.2),
            "number_emergency": draw.numbers(0, 70) * draw.chance(0.1),
            "number_inpatient": stays,
            "diag_1": draw.words("250.8 250.83 428 8 38 V57 E909 ?"),
            "number_diagnoses": draw.numbers(1, 16),
            "A1Cresult": draw.words("None None Norm >7 >8"),
            "metformin": draw.words("No Steady Up Down"),
            "examide": draw.words("No"),
            "insulin": draw.words("No Steady Up Down"),
            "change": draw.words("No Ch"),
            "diabetesMed": draw.words("No Yes"),
            "readmitted": np.array(["NO", ">30", "<30"])[stays // 3],
        }
    )


def nursery():
    """Every combination once. `children` has a word among its numbers."""
    levels = {
        "parents": "usual pretentious",
        "has_nurs": "proper improper critical",
        "form": "complete foster",
        "children": "1 2 3 more",
        "housing": "convenient critical",
        "finance": "convenient inconv",
        "social": "nonprob problematic",
        "health": "recommended priority not_recom",
    }
    rows = pd.DataFrame(product(*map(str.split, levels.values())), columns=list(levels))
    return rows.assign(classification=rows["health"].replace("recommended", "very_recom"))


def r_table(case):
    """As R writes a data frame: with its rows' numbers first. No column bears on another."""
    draw, spec = Draws(3, ROWS // 3), ROOT / "benchmarks" / "cases" / "specs" / f"{case}.yaml"
    rows = pd.DataFrame(
        {
            name: draw.words(" ".join(keys.get("values") or (keys["min"], keys["max"])))
            for name, keys in yaml.load(spec.read_text(), yaml.BaseLoader)["columns"].items()
        }
    )
    return rows.to_csv(index_label="rownames")


def adult_text(rows, end=""):
    """No header, a space after each comma, and a blank last line."""
    lines = [", ".join(map(str, row)) + end for row in rows.itertuples(index=False)]
    return "\n".join([*lines, "", ""])


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def bank_zip():
    def text(rows):
        return rows.to_csv(sep=";", index=False, quoting=csv.QUOTE_NONNUMERIC)

    notes = "Citation Request:\n  None, as these rows are made up.\n\n1. Title: Bank\n"
    return zipped(
        {"bank-full.csv": text(bank()), "bank-names.txt": notes, "bank.csv": text(bank()[::10])}
    )


def diabetes_text():
    return diabetes().to_csv(index=False, lineterminator="\r\n")


FILES = {
    "adult.data": lambda: adult_text(adult()),
    "adult.test": lambda: "|1x3 Cross validator\n" + adult_text(adult(ROWS // 2, seed=1), end="."),
    "bank.zip": bank_zip,
    "bank+marketing.zip": lambda: zipped(
        {"bank-additional.zip": zipped({"bank-additional/notes.txt": ""}), "bank.zip": bank_zip()}
    ),
    "national2018.csv": lambda: acs(2018).to_csv(index=False),
    "national2019.csv": lambda: acs(2019).to_csv(index=False),
    "diabetic_data.csv.gz": lambda: gzip.compress(diabetes_text().encode()),
    "HMDA.csv": lambda: r_table("hmda"),
    "Caravan.csv": lambda: r_table("caravan"),
    "nursery.data": lambda: nursery().to_csv(index=False, header=False) + "\n",
}


def students(folder, count=400):
    """Write the Open University's four files. A student may enrol twice, and `?` is missing."""
    draw, once = Draws(5, count), Draws(6, count // 2)
    people = pd.DataFrame(
        {
            "id_student": 7 * np.arange(count // 2) + 3000,
            "gender": once.words("F M"),
            "region": once.words("Scotland Wales"),
            "highest_education": "HE Qualification",
            "imd_band": once.marked(once.words("0-10% 10-20 90-100%"), "?"),
            "age_band": once.words("0-35 35-55"),
            "disability": once.words("N Y"),
        }
    )
    enrolments = pd.DataFrame(
        {
            "code_module": draw.words("BBB FFF"),
            "code_presentation": draw.words("2013B 2014J"),
            "id_student": draw.random.choice(people.id_student, count),
        }
    ).drop_duplicates()
    draw = Draws(7, len(enrolments))
    courses = enrolments[["code_module", "code_presentation"]].drop_duplicates()
    work = courses.merge(pd.DataFrame({"date": [20, 90, 150]}), how="cross")
    work = work.assign(id_assessment=range(len(work)), assessment_type="TMA", weight=12.5)
    marks = enrolments.merge(work).sample(frac=0.7, random_state=0)
    marked = Draws(8, len(marks))
    files = {
        "studentInfo": enrolments.merge(people).assign(
            num_of_prev_attempts=0,
            studied_credits=60,
            final_result=draw.words("Fail Pass Distinction"),
        ),
        "studentRegistration": enrolments.assign(
            date_registration=draw.numbers(-90, 0),
            date_unregistration=draw.marked(draw.numbers(0, 90), "", 0.8),
        ),
        "assessments": work,
        "studentAssessment": marks[["id_assessment", "id_student"]].assign(
            date_submitted=marks.date + marked.numbers(-5, 5),
            score=marked.marked(marked.numbers(0, 100), "?"),
        ),
    }
    for name, rows in files.items():
        rows.to_csv(folder / f"{name}.csv", index=False, quoting=csv.QUOTE_ALL)
    return {"enrolments": len(enrolments), "marks": len(marks)}


def download(name, folder):
    """Write the made-up file of that name into the folder, and return its path."""
    content = FILES[name]()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name
