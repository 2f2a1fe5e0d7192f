import pytest

from webtext.pipeline.engine import parts, work
from webtext.pipeline.stages import dedup, listings


@pytest.fixture
def shrink(monkeypatch):
    """Call this to make parts, sheets and buckets so small that a few hundred documents need many of each."""

    def apply(rows=40, bucket_bytes=20_000):
        monkeypatch.setattr(parts, "PART_ROWS", rows)
        monkeypatch.setattr(dedup, "SHEET_ROWS", 2 * rows)
        monkeypatch.setattr(listings, "_FILES_AT_ONCE", 3)
        monkeypatch.setattr(work, "BUCKET_BYTES", bucket_bytes)

    return apply
