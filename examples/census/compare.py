"""Ask the real table and the released rows the same questions. The real answers are private."""

import duckdb

QUESTIONS = {
    "People": "count(*)",
    "Children under 15, %": "100 * avg((AGEP < 15)::INT)",
    "Married children": "count(*) FILTER (AGEP < 15 AND MSP = 1)",
    "Median age": "median(AGEP)",
    "Married, % of ages 30 to 59": "100 * avg((MSP = 1)::INT) FILTER (AGEP BETWEEN 30 AND 59)",
    "Renters, %": "100 * avg((OWN_RENT = 2)::INT)",
    "Income of men, $ million": "sum(PINCP) FILTER (SEX = 1) / 1e6",
    "Income of women, $ million": "sum(PINCP) FILTER (SEX = 2) / 1e6",
    "Median income with a degree, $": "median(PINCP) FILTER (EDU >= 9)",
    "Median income without one, $": "median(PINCP) FILTER (EDU < 9)",
    "Population of area 36-03710": "sum(PWGTP) FILTER (PUMA = '36-03710')",
    "Renters in that area, %": "100 * avg((OWN_RENT = 2)::INT) FILTER (PUMA = '36-03710')",
    "Trouble walking, % of those over 74": "100 * avg((DPHY = 1)::INT) FILTER (AGEP > 74)",
    "Widowed renters under 50": "count(*) FILTER (MSP = 3 AND AGEP < 50 AND OWN_RENT = 2)",
    "The highest income, $": "max(PINCP)",
}
# The file writes N for missing, so these columns were loaded as text.
NUMBERS = ", ".join(f"TRY_CAST({c} AS DOUBLE) AS {c}" for c in ("MSP", "EDU", "PINCP", "DPHY"))
TABLES = (f"(SELECT * REPLACE ({NUMBERS}) FROM census)", "released.census_rows")

with duckdb.connect("warehouse.duckdb", read_only=True) as warehouse:
    print("| Question | Real | Released |\n|---|---|---|")
    for question, answer in QUESTIONS.items():
        found = [
            warehouse.sql(f"SELECT {answer} FROM {table}").fetchall()[0][0] for table in TABLES
        ]
        shown = [f"{n:.1f}" if "%" in question else f"{n:,.0f}" for n in found]
        print(f"| {question} | {' | '.join(shown)} |")
