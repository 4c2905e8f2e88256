"""A user's text stays text on its way through SQL, and into a spreadsheet."""

import csv

import duckdb

from warehouse.releases.export import export_table
from warehouse.storage import audit_schema, sql


def test_every_start_of_a_formula_gets_an_apostrophe_and_no_number_does(tmp_path):
    formulas = ["=1", "+1", "-1+1", "@a", " =1", "\n=1", "\ta", "\ra"]
    harmless = ["-", "-5", "-5.5", "a=1", "it's"]
    with duckdb.connect() as connection:
        audit_schema.create_public_schemas(connection, "memory")
        connection.execute(f"INSERT INTO audit.format VALUES ({audit_schema.FORMAT_VERSION})")
        cells = ", ".join(map(sql.text, formulas + harmless))
        connection.execute(f'CREATE TABLE released.t AS SELECT unnest([{cells}]) AS " +x"')
        export_table(connection, "t", None, tmp_path / "it's.csv")
    with (tmp_path / "it's.csv").open(encoding="utf-8", newline="") as file:
        written = [cell for (cell,) in csv.reader(file)]
    assert written == [f"'{cell}" for cell in (" +x", *formulas)] + harmless
