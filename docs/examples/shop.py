"""A small shop for the example scenarios to test. Usage: python3 shop.py [PORT]"""

import sys
from datetime import date
from html import escape
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock
from urllib.parse import parse_qsl, quote, unquote

PRICES = {"Mug": 12, "Teapot": 30, "Tray": 18}
PASSWORD = "open sesame"
orders: list[dict] = []
ordering = Lock()

PAGE = """<!doctype html><html lang=en><meta charset=utf-8><title>{title}</title><link rel=icon href=data:,>
<meta name=viewport content="width=device-width"><style>
body {{ font: 17px/1.6 system-ui; max-width: 36rem; margin: 2rem auto; padding: 0 1rem }}
label {{ display: block; margin: .6rem 0 }} td {{ padding: .3rem 1.5rem .3rem 0 }}
</style><nav><a href=/>Shop</a> · <a href=/orders>Orders</a> · {who}</nav><h1>{title}</h1>{body}"""

SIGN_IN = """<form method=post action=/sign-in><label>Name <input name=name required></label>
<label>Password <input name=password type=password></label><button>Sign in</button></form>"""

STATEMENT = "<p><a href=/statement>Download statement</a>"

CHECKOUT = """<form method=post><label>Deliver to <input name=to required></label>
<label>Colour <select name=colour><option>White<option>Blue</select></label>
<label><input type=checkbox name=wrap> Gift wrap</label><button>Place order</button></form>"""


def table(rows):
    return "<table>" + "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows) + "</table>"


def order_row(number, order):
    ship = f"<form method=post action=/orders/{number}><button>Ship</button></form>"
    return escape(order["to"]), escape(order["what"]), "Shipped" if order["shipped"] else ship


class Shop(BaseHTTPRequestHandler):
    def user(self):
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("user")
        return cookie and unquote(cookie.value)

    def order(self):
        return {f"/orders/{number}": order for number, order in enumerate(orders, 1)}.get(self.path)

    def product(self):
        return {f"/buy/{name}": name for name in PRICES}.get(self.path)

    def show(self, title, body, status=200):
        who = f"Signed in as {escape(self.user())}" if self.user() else "<a href=/sign-in>Sign in</a>"
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(PAGE.format(title=title, who=who, body=body).encode())

    def lead_to(self, path, user=None):
        self.send_response(303)
        self.send_header("Location", path)
        if user:
            self.send_header("Set-Cookie", f"user={quote(user)}")
        self.end_headers()

    def do_GET(self):
        if self.path == "/":
            rows = [(name, f"€{price}", f"<a href=/buy/{name}>Buy</a>") for name, price in PRICES.items()]
            self.show("Tea things", table(rows))
        elif self.product():
            self.show(f"Buy a {self.product().lower()}", CHECKOUT)
        elif order := self.order():
            state = "On its way" if order["shipped"] else "Being packed"
            self.show("Thank you", f"<p>{escape(order['what'])} for {escape(order['to'])}<p>{state}")
        elif self.path == "/orders" and self.user():
            self.show("Orders", table(order_row(*numbered) for numbered in enumerate(orders, 1)) + STATEMENT)
        elif self.path == "/statement" and self.user():
            self.send_response(200)
            self.send_header("Content-Type", "text/csv")
            self.send_header("Content-Disposition", f"attachment; filename=statement-{date.today()}.csv")
            self.end_headers()
            self.wfile.write(f"day,orders\n{date.today()},{len(orders)}\n".encode())
        elif self.path in ("/orders", "/sign-in"):
            self.show("Sign in", SIGN_IN)
        else:
            self.show("No such page", "", 404)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        if self.product():
            what = f"{form.get('colour')} {self.product().lower()}" + (", gift wrapped," if "wrap" in form else "")
            with ordering:
                orders.append({"what": what, "to": form.get("to", ""), "shipped": False})
                self.lead_to(f"/orders/{len(orders)}")
        elif self.order() and self.user():
            self.order()["shipped"] = True
            self.lead_to("/orders")
        elif form.get("password") == PASSWORD:
            self.lead_to("/orders", form.get("name"))
        else:
            self.show("Sign in", "<p role=alert>Wrong password</p>" + SIGN_IN)

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8765), Shop)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
