"""Ask the real tables and the released ones the same questions. The real answers are private."""

import duckdb

import flows

JOINED = """
    {students} JOIN {enrolments} USING (id_student) LEFT JOIN {marks} USING (id_enrolment)
"""
LATE = "100 * avg((date_submitted > date_due)::INT)"
QUESTIONS = {
    "Students": "count(DISTINCT id_student)",
    "Enrolments": "count(DISTINCT id_enrolment)",
    "Marks": "count(assessment_type)",
    "Women with a mark of 90 or more": (
        "count(DISTINCT id_student) FILTER (gender = 'F' AND score >= 90)"
    ),
    "Disabled students' enrolments with no mark": (
        "count(*) FILTER (disability AND assessment_type IS NULL)"
    ),
    "Marks of men on module FFF": (
        "count(assessment_type) FILTER (gender = 'M' AND code_module = 'FFF')"
    ),
    "Marks of women on module FFF": (
        "count(assessment_type) FILTER (gender = 'F' AND code_module = 'FFF')"
    ),
    "Mean score of under-35s who failed": (
        "avg(score) FILTER (age_band = '0-35' AND final_result = 'Fail')"
    ),
    "Mean score of under-35s who passed": (
        "avg(score) FILTER (age_band = '0-35' AND final_result = 'Pass')"
    ),
    "Mean score of under-35s with a distinction": (
        "avg(score) FILTER (age_band = '0-35' AND final_result = 'Distinction')"
    ),
    "Mean score in the most deprived tenth": "avg(score) FILTER (imd_band = '0-10%')",
    "Mean score in the least deprived tenth": "avg(score) FILTER (imd_band = '90-100%')",
    "Late work, % of women's on module BBB": (
        f"{LATE} FILTER (gender = 'F' AND code_module = 'BBB')"
    ),
}
FIGURES = ", ".join(f"{answer} AS q{n}" for n, answer in enumerate(QUESTIONS.values()))
QUERY = f"SELECT {FIGURES} FROM {JOINED}"
SOURCES = {name: name for name in ("students", "enrolments", "marks")}
RELEASED = {
    "students": "released.students_rows",
    "enrolments": "released.students_enrolments_rows",
    "marks": "released.students_marks_rows",
}


def answers(database):
    with duckdb.connect(database, read_only=True) as connection:
        return connection.sql(QUERY.format(**SOURCES)).df().astype(float).iloc[0]


real, exported = answers("warehouse.duckdb"), answers("copy.duckdb")
margins = flows.ask(QUERY.format(**RELEASED)).astype(float).iloc[0]

print("| Question | Real | Exported | Margin | Within it |\n|---|---|---|---|---|")
for n, question in enumerate(QUESTIONS):
    true, found, margin = real[f"q{n}"], exported[f"q{n}"], margins[f"q{n}_margin"]
    form = ".1f" if "avg" in QUESTIONS[question] else ",.0f"
    within = "yes" if abs(found - true) <= margin else "**no**"
    print(f"| {question} | {true:{form}} | {found:{form}} | ±{margin:{form}} | {within} |")
