"""Ask the real table and the released rows the same questions. The real answers are private."""

import math

import duckdb

import flows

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
FIGURES = ", ".join(f"{answer} AS q{n}" for n, answer in enumerate(QUESTIONS.values()))

with duckdb.connect("warehouse.duckdb", read_only=True) as warehouse:
    source = f"(SELECT * REPLACE ({NUMBERS}) FROM census)"
    real = warehouse.sql(f"SELECT {FIGURES} FROM {source}").df().astype(float).iloc[0]
released = flows.ask(f"SELECT {FIGURES} FROM released.census_rows").astype(float).iloc[0]

print("| Question | Real | Released | Margin | Within it |\n|---|---|---|---|---|")
for n, question in enumerate(QUESTIONS):
    true, found, margin = real[f"q{n}"], released[f"q{n}"], released[f"q{n}_margin"]
    form = ".1f" if "%" in question else ",.0f"
    within = "yes" if abs(found - true) <= margin else "**no**"
    judged = f"±{margin:{form}} | {within}" if math.isfinite(margin) else "unbounded | "
    print(f"| {question} | {true:{form}} | {found:{form}} | {judged} |")
