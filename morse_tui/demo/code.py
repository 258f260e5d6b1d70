"""The files of the demo's shop: as they start, and as each scripted agent leaves them."""

CHECK = "sh scripts/check.sh"

_PACKAGE = """\
{
  "name": "shop",
  "private": true,
  "devDependencies": {
    "esbuild": "^0.21.0",
    "typescript": "^5.4.0"
  }
}
"""
_TAX = '''\
"""Works out the tax on an order."""

RATE = 0.19


def tax_on(cents: int) -> int:
    return int(cents * RATE)
'''
_ROUTES = '''\
"""The routes of the orders service."""

from orders import payments, store
from orders.http import Request, Response, route
from orders.tax import tax_on


@route("GET", "/orders/{id}")
def get_order(request: Request) -> Response:
    order = store.find(request.params["id"])
    return Response(200, order) if order else Response(404)


@route("POST", "/orders")
def create_order(request: Request) -> Response:
    cart = store.cart(request.json["cart_id"])
    total = cart.cents + tax_on(cart.cents)
    order = store.insert(cart.id, total)
    payments.charge(order)
    return Response(200, order)
'''
_KEYED_ROUTES = _ROUTES.replace(
    """\
    order = store.insert(cart.id, total)
    payments.charge(order)
    return Response(200, order)
""",
    """\
    key = request.json["request_key"]
    order = store.insert(cart.id, total, request_key=key)
    if order is None:  # a retry: the first request has been charged
        return Response(200, store.find_by_key(key))
    payments.charge(order)
    return Response(201, order)
""",
).replace(
    """\
    cart = store.cart(""",
    '''\
    """Makes an order once, however often its request is sent."""
    cart = store.cart(''',
)

AT_FIRST = {
    "package.json": _PACKAGE,
    "orders/tax.py": _TAX,
    "orders/routes.py": _ROUTES,
    "scripts/check.sh": """\
# Fails if a file has a conflict's markers.
for file in *.json */*.* */*/*.*; do
    [ -f "$file" ] || continue
    if grep -n '^<<<<<<< ' "$file"; then echo "FAILED  $file"; exit 1; fi
    echo "ok      $file"
done
""",
    "web/checkout/form.ts": """\
import { post } from "../http";

export function mount(form: HTMLFormElement, cart: Cart): void {
  form.append(payButton(), total(cart));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await post("/orders", { cart_id: cart.id });
  });
}
""",
}

EDITS = {
    "api": {
        "docs/orders.yaml": """\
openapi: 3.1.0
info:
  title: Orders
  version: "1"
paths:
  /orders:
    get:
      summary: List the customer's orders
    post:
      summary: Make an order from a cart
      responses:
        "201": { description: The new order }
  /orders/{id}:
    get:
      summary: Get one order
      responses:
        "200": { description: The order, with its total in cents }
        "404": { description: There is no such order }
""",
        "orders/routes.py": _KEYED_ROUTES,
        "orders/store.py": '''\
"""Reads and writes orders."""

from orders.database import Order, one

_INSERT = """
    INSERT INTO orders (request_key, cart_id, total_cents) VALUES ($1, $2, $3)
    ON CONFLICT (request_key) DO NOTHING RETURNING *
"""


def insert(cart_id: int, cents: int, *, request_key: str) -> Order | None:
    """Returns the new order, or `None` if the key has been used."""
    return one(_INSERT, request_key, cart_id, cents)


def find_by_key(request_key: str) -> Order | None:
    return one("SELECT * FROM orders WHERE request_key = $1", request_key)
''',
    },
    "web": {
        "package.json": _PACKAGE.replace('    "types', '    "nanoid": "^5.0.0",\n    "types'),
        "orders/tax.py": _TAX.replace("int(cents", "round(cents"),
        "web/checkout/form.ts": """\
import { post } from "../http";

export function mount(form: HTMLFormElement, cart: Cart): void {
  // One key for each visit, so that a double click makes one order.
  const key = crypto.randomUUID();
  form.append(total(cart), payButton());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await post("/orders", { cart_id: cart.id, request_key: key });
  });
}
""",
    },
    "qa": {
        "package.json": _PACKAGE.replace('    "types', '    "playwright": "^1.44.0",\n    "types'),
        "tests/checkout.spec.ts": """\
import { expect, test } from "playwright/test";

test("a double click makes one order", async ({ page }) => {
  await page.goto("/checkout");
  await page.getByTestId("pay").dblclick();
  await expect(page.getByTestId("order")).toHaveCount(1);
});
""",
    },
    "db": {
        "migrations/0042.sql": "ALTER TABLE orders ADD COLUMN request_key uuid NOT NULL UNIQUE;\n",
    },
}
"""What each agent writes, by path."""

MENDED_ROUTES = {
    "orders/routes.py": _KEYED_ROUTES.replace(
        """\
    key = request.json["request_key"]
""",
        """\
    if not (key := request.json.get("request_key")):
        return Response(400, {"error": "request_key is missing"})
""",
    )
}
"""What api writes once the lead has sent its task back."""
