"""A made-up shop: customers, their orders and the orders' lines, with a public list of products.

Half the revenue comes from a few hundredths of the customers. Numbers of orders and of lines are
both heavy-tailed, and trade customers have more of both, in larger quantities.
"""

import numpy as np
import pandas as pd

PRODUCTS = 24
CATEGORIES = ["books", "games", "garden", "tools"]
REGIONS = ["north", "south", "east", "west"]
DAYS = {"type": "date", "min": "2023-01-01", "max": "2025-12-31"}
FIRST_CUSTOMER, FIRST_ORDER = 731_900_000, 842_600_000


def shop(customers: int = 20_000, seed: int = 0) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(seed)
    is_trade = rng.random(customers) < 0.08
    joined = rng.integers(0, 900, customers)
    orders_each = rng.poisson(rng.lognormal(0.3 + 1.2 * is_trade, 1.1))
    customer = np.repeat(np.arange(customers), orders_each)
    placed = joined[customer] + (rng.random(len(customer)) * (1095 - joined[customer])).astype(int)
    lines_each = 1 + rng.poisson(rng.lognormal(-0.2 + is_trade[customer], 0.9))
    order = np.repeat(np.arange(len(customer)), lines_each)

    prices = np.round(np.geomspace(3, 120, PRODUCTS), 2)
    # Trade buys the later, dearer products, and everyone else the earlier ones.
    product = (PRODUCTS * rng.beta(1 + 2 * is_trade[customer][order], 2)).astype(int)
    quantity = np.minimum(rng.geometric(np.where(is_trade[customer][order], 0.35, 0.75)), 20)
    amount = np.round(quantity * prices[product], 2)
    start, on_web = np.datetime64(DAYS["min"]), rng.random(len(customer)) + 0.5 * is_trade[customer]
    tables = {
        "customers": {
            "id": FIRST_CUSTOMER + np.arange(customers),
            "segment": np.where(is_trade, "trade", "private"),
            "region": rng.choice(REGIONS, customers, p=[0.4, 0.3, 0.2, 0.1]),
            "joined": start + joined,
            "orders": orders_each,
        },
        "orders": {
            "id": FIRST_ORDER + np.arange(len(customer)),
            "customer_id": FIRST_CUSTOMER + customer,
            "placed": start + placed,
            "channel": np.where(on_web < 0.7, "web", "phone"),
            "total": np.bincount(order, amount, len(customer)).round(2),
        },
        "lines": {
            "order_id": FIRST_ORDER + order,
            "product_id": 1 + product,
            "quantity": quantity,
            "amount": amount,
        },
        "products": {
            "id": 1 + np.arange(PRODUCTS),
            "category": np.repeat(CATEGORIES, PRODUCTS // len(CATEGORIES)),
            "price": prices,
        },
    }
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


def shop_document(**keys) -> dict:
    """Its spec. It has no `totals`, so revenue is only what the released lines add up to."""
    orders = {
        "id": {"type": "key"},
        "customer_id": {"references": "customers"},
        "placed": DAYS,
        "channel": {"values": ["web", "phone"]},
        "total": {"sum": "lines.amount"},
    }
    lines = {
        "order_id": {"references": "orders"},
        "product_id": {"references": "products"},
        "quantity": {"type": "integer", "min": 1, "max": 20},
        "amount": {"type": "real", "min": 0, "max": 2500, "decimals": 2},
    }
    return {
        "name": "shop",
        "source": "customers",
        "epsilon": 2,
        "unit": {"column": "id"},
        "columns": {
            "id": {"type": "key"},
            "segment": {"values": ["private", "trade"]},
            "region": {"values": REGIONS},
            "joined": DAYS,
            "orders": {"count": "orders"},
        },
        "tables": {
            "orders": {
                "order_by": "placed",
                "rules": ["placed >= customers.joined"],
                "columns": orders,
            },
            "lines": {"columns": lines},
        },
        "public_tables": {"products": {"key": "id"}},
    } | keys
