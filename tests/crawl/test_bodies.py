import gzip
import zlib

import brotli
import pytest
from backports import zstd

from webtext.pipeline.sources.http_bodies import CorruptBody, decode_body

from support import html_page, prose

HTML = html_page(prose(0, 6000))
ENCODERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "Deflate": lambda body: zlib.compress(body, wbits=-15),
    "br": lambda body: brotli.compress(body, quality=1, lgwin=16),
    "zstd": zstd.compress,
}
LIMIT = 1 << 20


def chunked(body, size=900):
    pieces = [body[at : at + size] for at in range(0, len(body), size)]
    return b"".join(b"%X;x=y\r\n%s\r\n" % (len(piece), piece) for piece in pieces) + b"0\r\nTrailer: x\r\n\r\n"


@pytest.mark.parametrize("declared", ["", "gzip", "deflate", "br", "zstd", "utf-8"])
@pytest.mark.parametrize("real", [*ENCODERS, None])
@pytest.mark.parametrize("transfer", ["", "chunked"])
def test_the_bytes_decide_whatever_the_headers_say(declared, real, transfer):
    payload = ENCODERS[real](HTML) if real else HTML
    headers = [("content-encoding", declared), ("transfer-encoding", transfer)]
    assert decode_body(payload, headers, LIMIT) == HTML
    assert decode_body(chunked(payload), headers, LIMIT) == HTML


@pytest.mark.parametrize("text", [b"", b"<p>a", b"\n\n" + HTML, b"cafe\r\n<p>a", b"0\n<p>a", "é".encode("utf-16") * 99])
@pytest.mark.parametrize("declared", ["br", "deflate", "chunked"])
def test_plain_text_is_not_mistaken_for_an_encoding(text, declared):
    if text != b"cafe\r\n<p>a" or declared != "chunked":  # that is also a first chunk, cut short
        assert decode_body(text, [("transfer-encoding", declared)], LIMIT) == text


def test_layers_and_members():
    assert decode_body(gzip.compress(brotli.compress(HTML, quality=1)), [], LIMIT) == HTML
    assert decode_body(gzip.compress(HTML[:99]) + gzip.compress(HTML[99:]) + b"\r\n", [], LIMIT) == HTML


@pytest.mark.parametrize("name", ENCODERS)
def test_a_body_cut_by_the_crawler_gives_its_start(name):
    payload = chunked(ENCODERS[name](HTML))
    body = decode_body(payload[: len(payload) // 2], [("content-encoding", f"{name}, chunked")], LIMIT)
    assert len(body) > len(HTML) // 5 and HTML.startswith(body)


@pytest.mark.parametrize("name", ENCODERS)
def test_a_bomb_is_not_decoded_far_past_the_limit(name):
    body = decode_body(ENCODERS[name](b"a" * (30 << 20)), [("content-encoding", name)], LIMIT)
    assert LIMIT < len(body) < 8 * LIMIT


def test_a_corrupt_body_is_refused():
    with pytest.raises(CorruptBody, match="gzip"):
        decode_body(gzip.compress(HTML)[:-8] + bytes(8), [], LIMIT)
