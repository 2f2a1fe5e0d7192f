"""Imports Beam without the warning that it logs about Google Cloud libraries that we do not use."""

import logging

__all__ = ["beam"]

_handlers = logging.root.handlers[:]
logging.disable(logging.WARNING)
try:
    import apache_beam as beam
finally:
    logging.disable(logging.NOTSET)
    logging.root.handlers[:] = _handlers  # logging that warning would configure the application's logging for it
