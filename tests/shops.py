"""A small shop in SQL, which DuckDB and Postgres both take, with or without its foreign keys."""

import re

import yaml

from diffgen import Spec

CUSTOMERS = 400
SHOP = f"""
CREATE TABLE products (id INTEGER PRIMARY KEY, kind TEXT);
CREATE TABLE customers (id INTEGER PRIMARY KEY, region TEXT, age INTEGER);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers (id), placed DATE,
    channel TEXT
);
CREATE TABLE lines (
    order_id INTEGER NOT NULL REFERENCES orders (id), product_id INTEGER REFERENCES products (id),
    amount INTEGER, wrap TEXT
);
INSERT INTO products SELECT n, 'book' FROM generate_series(1, 4) AS g(n);
INSERT INTO customers SELECT n, (ARRAY['north', 'south'])[1 + n % 2], 18 + n % 60
FROM generate_series(1, {CUSTOMERS}) AS g(n);
INSERT INTO orders SELECT 1000 + n, 1 + n % {CUSTOMERS}, DATE '2024-01-01' + CAST(n % 700 AS INT),
    (ARRAY['web', 'phone', 'shop'])[1 + n % 3]
FROM generate_series(0, 999) AS g(n);
INSERT INTO lines SELECT 1000 + n % 1000, 1 + n % 4, n % 97, (ARRAY['box', 'bag', 'bag'])[1 + n % 3]
FROM generate_series(0, 2499) AS g(n);
-- One customer alone has this wrap, on 150 lines of 50 orders.
INSERT INTO orders SELECT 5000 + n, 1, DATE '2024-06-01' + CAST(n AS INT), 'web'
FROM generate_series(0, 49) AS g(n);
INSERT INTO lines SELECT 5000 + n % 50, 1, 5, 'gilded' FROM generate_series(0, 149) AS g(n);
"""
UNDECLARED = re.sub(r" (PRIMARY KEY|NOT NULL|REFERENCES \w+ \(id\))", "", SHOP)
LINKS = {"orders": ("customer_id", "customers"), "lines": ("order_id", "orders")}


def reviewed(text):
    return Spec.from_dict(yaml.load(text, yaml.BaseLoader) | {"reviewed": True})


def links(spec):
    """Each child table's reference, and its parent."""
    below = spec.schema.tables[1:]
    return {own.name: (own.foreign_key.column, own.foreign_key.parent) for own in below}


def comments(text):
    return " ".join(line.strip(" #") for line in text.splitlines() if line.strip().startswith("#"))
