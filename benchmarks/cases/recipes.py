"""What each case needs to be told, as its files do not say it."""

from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import publishers
from benchmarks.common import ROOT


@dataclass(frozen=True)
class Recipe:
    offered_at: str
    file: str
    label: str
    test_file: str | None = None
    """Without one, a third of the rows, or of the people, is held out."""
    separator: str = ","
    header: list[str] | None = None
    """The names, for a file that has none."""
    columns: list[str] | None = None
    """Those to use, if not all."""
    person: str | None = None
    codes: list[str] = field(default_factory=list)
    """Columns of numbers that name categories."""
    markers: list[str] = field(default_factory=list)
    """What stands for a missing value, in any column."""
    own_markers: dict[str, str] = field(default_factory=dict)
    """The same, for one column alone."""
    dropped: dict[str, str] = field(default_factory=dict)
    """A row is dropped if it has this value in this column."""
    domains: Path | None = None
    """A spec whose bounds and taxonomies are used, for the columns that it has."""


def names(text: str) -> list[str]:
    return text.split()


ACS_COLUMNS = names("""
    PUMA AGEP SEX MSP HISP RAC1P NOC NPF DENSITY INDP_CAT EDU PINCP POVPIP DVET DREM DPHY DEYE DEAR
    OWN_RENT
""")
ACS_CODES = names("""
    SEX MSP HISP RAC1P INDP_CAT EDU DVET DREM DPHY DEYE DEAR OWN_RENT HOUSING_TYPE PINCP_DECILE
""")
RECIPES = {
    "adult": Recipe(
        publishers.ADULT,
        "adult.data",
        label="income",
        test_file="adult.test",
        header=names("""
            age workclass fnlwgt education education-num marital-status occupation relationship
            race sex capital-gain capital-loss hours-per-week native-country income
        """),
        dropped={"workclass": "?", "occupation": "?", "native-country": "?"},
        domains=ROOT / "examples" / "adult" / "spec.yaml",
    ),
    "bank": Recipe(
        publishers.BANK,
        "bank-full.csv",
        label="y",
        separator=";",
        markers=["unknown"],
        own_markers={"pdays": "-1"},
    ),
    "acs": Recipe(
        publishers.NIST,
        "national2019.csv",
        label="OWN_RENT",
        columns=ACS_COLUMNS,
        codes=ACS_CODES,
        markers=["N"],
        dropped={"OWN_RENT": "0"},  # People in group quarters neither own nor rent.
    ),
    "nist": Recipe(
        publishers.NIST,
        "national2019.csv",
        label="OWN_RENT",
        test_file="national2018.csv",
        columns=[*ACS_COLUMNS, "HOUSING_TYPE", "PINCP_DECILE"],
        codes=ACS_CODES,
        markers=["N"],
    ),
    "nursery": Recipe(
        publishers.NURSERY,
        "nursery.data",
        label="classification",
        header=names("parents has_nurs form children housing finance social health classification"),
    ),
    "diabetes": Recipe(
        publishers.DIABETES,
        "diabetic_data.csv",
        label="readmitted",
        columns=names("""
            patient_nbr race gender age admission_type_id discharge_disposition_id
            admission_source_id time_in_hospital num_lab_procedures num_procedures num_medications
            number_outpatient number_emergency number_inpatient number_diagnoses A1Cresult
            metformin insulin change diabetesMed readmitted
        """),
        person="patient_nbr",
        codes=["admission_type_id", "discharge_disposition_id", "admission_source_id"],
        markers=["?", "Unknown/Invalid"],
    ),
}
