"""Usage: flaky_s3.py PORT FILE. Serves moto's S3 on loopback, failing the share of requests that FILE holds."""

import random
import sys
from pathlib import Path

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import run_simple

ERRORS = [
    ("503 Slow Down", "SlowDown"),
    ("500 Internal Server Error", "InternalError"),
    ("403 Forbidden", "AccessDenied"),
]
s3, chance, share = DomainDispatcherApplication(create_backend_app), random.Random(0), Path(sys.argv[2])


def application(request, respond):
    if not share.exists() or chance.random() >= float(share.read_text() or 0):
        return s3(request, respond)
    status, code = chance.choice(ERRORS)
    respond(status, [("Content-Type", "application/xml")])
    return [f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()]


run_simple("127.0.0.1", int(sys.argv[1]), application, threaded=True)
