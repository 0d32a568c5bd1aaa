"""The image's entrypoint: `regions ORDERS`, `sum ORDERS REGION FOLDER` or `publish FOLDER`."""

import json
import os
import sys
from pathlib import Path

from orders.totals import read_orders, revenue_by_product

match sys.argv[1:]:
    case ["regions", orders]:
        print(json.dumps(sorted({each["region"] for each in read_orders(Path(orders))})))
    case ["sum", orders, region, folder]:
        own = [each for each in read_orders(Path(orders)) if each["region"] == region]
        lines = [f"{name}: {total}\n" for name, total in revenue_by_product(own).items()]
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, f"{region}.txt").write_text("".join(lines), encoding="utf-8")
        print(f"{region}: {len(own)} orders")
    case ["publish", folder]:
        if not os.environ["SHOP_TOKEN"]:
            sys.exit("The token is empty.")
        for path in sorted(Path(folder).iterdir()):
            Path("/reports", path.name).write_bytes(path.read_bytes())
            print(f"Published {path.name}")
    case _:
        sys.exit(__doc__)
