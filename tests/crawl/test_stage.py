import errno
import gzip
import io

import pytest
from crawl_support import crawl_run, extracted, members, page, record, response, url

from webtext import storage
from webtext.documents import document_id
from webtext.errors import UsageError
from webtext.pipeline.sources import pages
from webtext.pipeline.stages import extract

from support import html_page, prose

WAT = record(url(0), b'{"Container":{},"Envelope":{}}', "metadata", "application/json")


def test_pages_become_documents_or_drops_with_a_reason(tmp_path):
    html = html_page(prose(1))
    records = [
        response("http://me:secret@site.test/0", gzip.compress(html)),
        response(url(1), html, "Content-Type: text/html\r\nX-Robots-Tag: noai\r\n"),
        response(url(2), html.replace(b"<body>", b'<head><meta name="robots" content="noai"></head><body>')),
        record(url(3), b"From Wikipedia, the free encyclopedia\r\nA \xff\0text.\n", "conversion", "text/plain"),
        response(url(4), b"<html><script>a()</script></html>"),
        response(url(5), gzip.compress(html)[:-8] + bytes(8)),
        response(url(6), gzip.compress(b" " * (pages.MAX_PAGE_BYTES + 1), 1)),
        response(url(7), b" " * (33 << 20)),
        response(url(8), b"%PDF-1.4 stream"),
    ]
    (tmp_path / "a [1].warc.gz").write_bytes(members(records))
    kept, dropped, findings = extracted(crawl_run(tmp_path, "a [1].warc.gz"))
    assert [(row["url"], row["opt_out"] is not None, row["wikipedia_tagline"]) for row in kept] == [
        (url(0), False, False),
        (url(1), True, False),
        (url(2), True, False),
        (url(3), False, True),
    ]
    assert kept[0]["id"] == document_id("web", url(0), html)
    assert prose(1).split("\n")[0] in kept[0]["text"]
    assert kept[3]["text"].endswith("encyclopedia\nA \ufffdtext.")
    reasons = ["no_text", "page_undecodable", "page_too_large", "page_too_large", "page_not_html"]
    assert [row["reason"] for row in dropped] == reasons
    assert not findings.damaged


def test_the_http_charset_reaches_the_extractor(tmp_path):
    text = "Съешь же ещё этих мягких французских булок, да выпей чаю, и расскажи нам обо всём, что видел. " * 4
    body = html_page(text).decode().encode("koi8-r")
    (tmp_path / "a.warc").write_bytes(response(url(0), body, "Content-Type: text/html; charset=KOI8-R\r\n"))
    assert text.strip() in extracted(crawl_run(tmp_path, "a.warc"))[0][0]["text"]


def test_a_skipped_record_is_not_extracted_and_other_files_stay_done(tmp_path, monkeypatch):
    (tmp_path / "a.warc.gz").write_bytes(members([page(0), page(1)]))
    (tmp_path / "b.warc.gz").write_bytes(members([page(2)]))
    extracted(crawl_run(tmp_path, "*.gz"))
    seen, add_page = [], pages.add_page
    monkeypatch.setattr(pages, "add_page", lambda *arguments: (seen.append(arguments[1].url), add_page(*arguments)))
    skip = f"{tmp_path}/a.warc.gz@{len(members([page(0)]))}"
    kept, dropped, _ = extracted(crawl_run(tmp_path, "*.gz", {"filters": {"gopher": False}}, skip=skip))
    assert [(row["url"], row["reason"]) for row in dropped] == [(url(1), "skipped")]
    assert (len(kept), seen) == (2, [url(0)])


def test_wat_files_get_advice(tmp_path):
    (tmp_path / "a.gz").write_bytes(members([WAT, WAT]))
    with pytest.raises(UsageError, match=r"sources\.web\.paths: .*a\.gz: a WAT file .* \.warc\.wet\.gz"):
        extract.check(crawl_run(tmp_path, "*.gz"))
    (tmp_path / "b.gz").write_bytes(members([page(0)]))
    kept, _, findings = extracted(crawl_run(tmp_path, "*.gz"))
    assert len(kept) == 1
    assert ["WAT" in each.problem for each in findings.damaged] == [True]


def test_a_stray_file_among_many_is_refused_before_any_work(tmp_path):
    for number in range(40):
        (tmp_path / f"{number}.warc").write_bytes(page(number))
    assert len(extracted(crawl_run(tmp_path, "."))[0]) == 40
    (tmp_path / "notes.txt").write_text("Crawled on Monday.")
    with pytest.raises(UsageError, match=r"notes\.txt is not a WARC"):
        extract.check(crawl_run(tmp_path, "."))


def test_io_errors_and_bugs_fail_the_run_and_leave_no_result(tmp_path, monkeypatch):
    class Failing(io.BytesIO):
        def readinto(self, buffer):
            if self.tell() >= 1 << 21:
                raise OSError(errno.EIO, "Input/output error")
            return super().readinto(buffer)

    content = members([page(0), record("x", bytes(3 << 20), "resource", "image/gif")], 0)
    (tmp_path / "a.warc.gz").write_bytes(content)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Input/output"):
        patch.setattr(storage, "open_read", lambda path: Failing(content))
        extract.extract_crawls(crawl_run(tmp_path, "a.warc.gz"))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(pages, "extract_page", lambda *_: 1 / 0)
        extract.extract_crawls(crawl_run(tmp_path, "a.warc.gz"))
    kept, _, findings = extracted(crawl_run(tmp_path, "a.warc.gz"))
    assert (len(kept), findings.damaged) == (1, [])
