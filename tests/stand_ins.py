"""Local stand-ins for what alerts go to: an HTTP endpoint, and a mail server.

Run as a module, this is a Prefect server whose Slack and SendGrid are at STAND_IN_URL.
"""

import email
import email.policy
import json
import os
import runpy
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import takewhile
from socketserver import StreamRequestHandler, TCPServer


@dataclass
class Request:
    path: str
    content_type: str | None
    body: dict


@contextmanager
def _listening(server):
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextmanager
def webhook():
    """Yields its URL, and the list of the requests that it gets."""
    heard = []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            heard.append(Request(self.path, self.headers["Content-Type"], body))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

    with _listening(HTTPServer(("127.0.0.1", 0), Listener)) as port:
        yield f"http://127.0.0.1:{port}", heard


@contextmanager
def mail_server():
    """Yields its port, and the list of the messages that it gets."""
    mails = []

    class Listener(StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 stand-in\r\n")
            for line in takewhile(lambda line: line[:4].upper() != b"QUIT", self.rfile):
                if line[:4].upper() == b"DATA":
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(takewhile(b".\r\n".__ne__, self.rfile))
                    mails.append(email.message_from_bytes(text, policy=email.policy.default))
                self.wfile.write(b"250 ok\r\n")
            self.wfile.write(b"221 bye\r\n")

    with _listening(TCPServer(("127.0.0.1", 0), Listener)) as port:
        yield port, mails


if __name__ == "__main__":
    from apprise.plugins.sendgrid import NotifySendGrid
    from apprise.plugins.slack import NotifySlack

    assert NotifySlack.webhook_url
    assert NotifySendGrid.notify_url
    NotifySlack.webhook_url = f"{os.environ['STAND_IN_URL']}/slack"
    NotifySendGrid.notify_url = f"{os.environ['STAND_IN_URL']}/sendgrid"
    runpy.run_module("flows.server.process", run_name="__main__")
