"""Plays scripted calls through urllib3, openai or stripe, and reports the waits between attempts.

It reads the script as JSON from standard input, and writes JSON to standard output. The
library talks to a server in this process over loopback. Its clock stands still, and its
sleeps are added up and not slept.
"""

import http.client
import importlib.metadata
import json
import socket
import struct
import sys
import threading
import time


class Wire:
    """Gives each connection the next step of a call: "refused", "reset" or a response."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.closed_port = socket.socket()  # bound and not listening, so it refuses
        self.closed_port.bind(("127.0.0.1", 0))
        self.url = "http://%s:%d" % self.listener.getsockname()
        self.begin([])
        threading.Thread(target=self.serve, daemon=True).start()

    def begin(self, steps):
        self.steps = iter(steps)
        self.step = None
        self.slept = 0
        self.waits = []

    def sleep(self, seconds):
        self.slept += seconds

    def next_address(self):
        if self.step is not None:
            self.waits.append(round(self.slept * 1e9))
        self.slept = 0
        self.step = next(self.steps)
        return (self.closed_port if self.step == "refused" else self.listener).getsockname()

    def serve(self):
        while True:
            conn, _ = self.listener.accept()
            with conn, conn.makefile("rb") as request:
                request.readline()
                request.read(int(http.client.parse_headers(request).get("Content-Length", 0)))
                if self.step == "reset":
                    conn.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                else:
                    conn.sendall(self.step.encode())


# Each of these makes a client with the library's defaults. It returns a function that makes
# one call, the error that the library raises when it gives up, and the client's limits.


def urllib3_client(url):
    import urllib3

    pool = urllib3.PoolManager()

    def call(method, headers):
        pool.request(method, url, headers=headers, body=None if method == "GET" else b"{}")

    connections = pool.connection_from_url(url)
    limits = {
        "pool": connections.pool.maxsize if connections.block else None,
        "timeout": connections.timeout.read_timeout,
    }
    return call, urllib3.exceptions.HTTPError, limits


def openai_client(url):
    import openai

    client = openai.OpenAI(api_key="dummy", base_url=url)

    def call(method, headers):
        getattr(client, method.lower())("/things", cast_to=object, options={"headers": headers})

    limits = {
        "pool": openai.DEFAULT_CONNECTION_LIMITS.max_connections,
        "connect": client.timeout.connect,
        "timeout": client.timeout.read,
    }
    return call, openai.APIError, limits


def stripe_client(url):
    import stripe

    # The module's own client has the default of two retries. A StripeClient has none unless told.
    stripe.api_key = "dummy"
    stripe.api_base = url

    def call(method, headers):
        if method == "GET":
            stripe.Customer.retrieve("cus_1")
        elif method == "DELETE":
            stripe.Customer.delete("cus_1")
        else:
            stripe.Customer.create(idempotency_key=headers.get("Idempotency-Key"))

    return call, stripe.StripeError, {"timeout": stripe.new_default_http_client()._timeout}


def main():
    script = json.load(sys.stdin)
    new_client = {"urllib3": urllib3_client, "openai": openai_client, "stripe": stripe_client}[script["library"]]
    wire = Wire()
    connect = socket.socket.connect
    socket.socket.connect = lambda sock, _: connect(sock, wire.next_address())
    time.sleep = wire.sleep
    time.time = lambda: script["now"]

    waits = []
    for session in script["sessions"]:
        call, gave_up, limits = new_client(wire.url)
        waits.append([])
        for history in session:
            wire.begin(history["steps"])
            try:
                call(history["method"], {"Idempotency-Key": "from-the-caller"} if history["keyed"] else {})
            except gave_up:
                pass
            if wire.step is None:
                sys.exit(f"nothing was sent for {history}")
            waits[-1].append(wire.waits)
    json.dump({"version": importlib.metadata.version(script["library"]), "limits": limits, "waits": waits}, sys.stdout)


main()
