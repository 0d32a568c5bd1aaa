"""The sums that the report shows."""

import csv
from collections import Counter
from decimal import Decimal
from pathlib import Path


def read_orders(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def revenue_by_product(orders: list[dict[str, str]]) -> dict[str, Decimal]:
    revenue = Counter()
    for order in orders:
        revenue[order["product"]] += int(order["count"]) * Decimal(order["price"])
    return dict(revenue.most_common())
