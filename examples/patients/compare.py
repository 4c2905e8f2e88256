"""Ask the real stays and the released ones the same questions. The real answers are private."""

import math

import duckdb

import flows

STAYS = """
    SELECT *, count(*) OVER (PARTITION BY patient_nbr) AS stays,
        row_number() OVER (PARTITION BY patient_nbr ORDER BY encounter_id) - 1 AS earlier
    FROM {table}
"""
PATIENTS = "count(DISTINCT patient_nbr)"
READMITTED = "100 * avg((readmitted = '<30')::INT)"
QUESTIONS = {
    "Stays": "count(*)",
    "Patients": PATIENTS,
    "Patients with 1 stay": f"{PATIENTS} FILTER (stays = 1)",
    "Patients with 2 stays": f"{PATIENTS} FILTER (stays = 2)",
    "Patients with 3 or 4": f"{PATIENTS} FILTER (stays BETWEEN 3 AND 4)",
    "Patients with 5 to 9": f"{PATIENTS} FILTER (stays BETWEEN 5 AND 9)",
    "Patients with 10 or more": f"{PATIENTS} FILTER (stays >= 10)",
    "The most stays of one patient": "max(stays)",
    "Readmitted within 30 days, % of all stays": READMITTED,
    "Readmitted, % of first stays": f"{READMITTED} FILTER (earlier = 0)",
    "Readmitted, % after 1 earlier stay": f"{READMITTED} FILTER (earlier = 1)",
    "Readmitted, % after 2": f"{READMITTED} FILTER (earlier = 2)",
    "Readmitted, % after 3 or 4": f"{READMITTED} FILTER (earlier BETWEEN 3 AND 4)",
    "Readmitted, % after 5 or more": f"{READMITTED} FILTER (earlier >= 5)",
}
FIGURES = ", ".join(f"{answer} AS q{n}" for n, answer in enumerate(QUESTIONS.values()))
QUERY = f"SELECT {FIGURES} FROM ({STAYS})"

with duckdb.connect("warehouse.duckdb", read_only=True) as warehouse:
    real = warehouse.sql(QUERY.format(table="diabetes")).df().astype(float).iloc[0]
released = flows.ask(QUERY.format(table="released.diabetes_rows")).astype(float).iloc[0]

print("| Question | Real | Released | Margin | Within it |\n|---|---|---|---|---|")
for n, question in enumerate(QUESTIONS):
    true, found, margin = real[f"q{n}"], released[f"q{n}"], released[f"q{n}_margin"]
    form = ".1f" if "%" in question else ",.0f"
    within = "yes" if abs(found - true) <= margin else "**no**"
    judged = f"±{margin:{form}} | {within}" if math.isfinite(margin) else "unbounded | "
    print(f"| {question} | {true:{form}} | {found:{form}} | {judged} |")
