"""Make three related files from the Open University's download: python prepare.py FOLDER

An enrolment is one student on one presentation of a module. The download names it by those three
columns, and a reference is one column, so each gets a number here.
"""

import sys
from pathlib import Path

import duckdb

TABLES = {
    "students": """
        SELECT DISTINCT ON (id_student) id_student, gender, region, highest_education, imd_band,
            age_band, if(disability = 'Y', 'True', 'False') AS disability
        FROM numbered ORDER BY id_student::INT, id_enrolment""",
    "enrolments": """
        SELECT id_enrolment, code_module, code_presentation, id_student, num_of_prev_attempts,
            studied_credits, final_result, date_registration, date_unregistration
        FROM numbered LEFT JOIN studentRegistration
            USING (code_module, code_presentation, id_student)
        ORDER BY id_enrolment""",
    "marks": """
        SELECT id_enrolment, assessment_type, weight, date AS date_due, date_submitted, score
        FROM studentAssessment JOIN assessments USING (id_assessment)
            JOIN numbered USING (code_module, code_presentation, id_student)
        ORDER BY id_enrolment, date_submitted::INT""",
}

with duckdb.connect() as connection:
    for name in ("studentInfo", "studentRegistration", "studentAssessment", "assessments"):
        file = str(Path(sys.argv[1], f"{name}.csv"))
        connection.read_csv(file, all_varchar=True, na_values=["", "?"]).create(name)
    connection.execute(
        """CREATE TABLE numbered AS SELECT *, row_number() OVER (
            ORDER BY id_student::INT, code_presentation, code_module) AS id_enrolment
        FROM studentInfo"""
    )
    for name, query in TABLES.items():
        connection.sql(query).write_csv(f"{name}.csv.gz")
