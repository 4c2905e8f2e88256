"""How to read each case's files. Its spec, in `specs/`, says which columns to take."""

from dataclasses import dataclass, field

from benchmarks import publishers


@dataclass(frozen=True)
class Recipe:
    """Where a case's rows come from, and what their files do not say of themselves."""

    offered_at: str
    file: str
    test_file: str | None = None
    """Without one, a third of the rows, or of the people, is held out."""
    whole: bool = False
    """No rows are held out, and the case's one file is named after its source."""
    separator: str = ","
    has_header: bool = True
    """A file without one has the spec's columns, in the spec's order."""
    dropped: dict[str, str] = field(default_factory=dict)
    """A row is dropped if it has this value in this column."""


RECIPES = {
    "adult": Recipe(
        publishers.ADULT,
        "adult.data",
        test_file="adult.test",
        has_header=False,
        dropped={"workclass": "?", "occupation": "?", "native-country": "?"},
    ),
    "bank": Recipe(publishers.BANK, "bank-full.csv", separator=";"),
    # People in group quarters neither own nor rent.
    "acs": Recipe(publishers.NIST, "national2019.csv", dropped={"OWN_RENT": "0"}),
    "nist": Recipe(publishers.NIST, "national2019.csv", test_file="national2018.csv"),
    "nursery": Recipe(publishers.NURSERY, "nursery.data", has_header=False),
    "diabetes": Recipe(publishers.DIABETES, "diabetic_data.csv"),
    "weighted": Recipe(publishers.NIST, "national2019.csv", test_file="national2018.csv"),
    "hmda": Recipe(publishers.R_DATASETS, "HMDA.csv"),
    "caravan": Recipe(publishers.R_DATASETS, "Caravan.csv"),
    "stays": Recipe(publishers.DIABETES, "diabetic_data.csv", whole=True),
}
