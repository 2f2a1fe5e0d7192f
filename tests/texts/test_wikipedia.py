import bz2
from collections import Counter
from itertools import pairwise
from xml.sax.saxutils import escape

import pytest
from msgspec.structs import replace

from webtext import storage
from webtext.manifests.schema import Damage
from webtext.pipeline.sources import wikipedia
from webtext.pipeline.sources.slices import Slice
from webtext.pipeline.sources.streams import no_progress

from support import SHARED_DATA, needs_data, prose

HEADER = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="de"><siteinfo>
<base>https://de.wikipedia.org/wiki/Wikipedia:Hauptseite</base><namespaces><namespace key="0" />
<namespace key="14" case="first-letter">Kategorie</namespace></namespaces></siteinfo>\n"""
FOOTER = "</mediawiki>\n"


def page(title, text, fields="<ns>0</ns>"):
    return f"<page><title>{title}</title>{fields}<id>7</id><revision><text>{escape(text)}</text></revision></page>\n"


PAGES = [page(f"P{number}", prose(number, 4)) for number in range(30)]
TITLES = [f"P{number}" for number in range(30)]
XML = (HEADER + "".join(PAGES) + FOOTER).encode()
STREAMS = [
    bz2.compress(text.encode()) for text in (HEADER, *("".join(PAGES[at : at + 3]) for at in range(0, 30, 3)), FOOTER)
]


@pytest.fixture
def read(tmp_path):
    def read_dump(content, slices=1):
        (tmp_path / "dump").write_bytes(content)
        file, counts = storage.describe(str(tmp_path / "dump")), Counter()
        pieces = [Slice(file, *edges) for edges in pairwise(file.size * at // slices for at in range(slices + 1))]
        records = [record for piece in pieces for record in wikipedia.read_articles(piece, counts, no_progress)]
        damaged = [record for record in records if isinstance(record, Damage)]
        articles = [replace(each, text=each.clean(each.text)) for each in records if each not in damaged]
        return articles, damaged, counts

    return read_dump


def titles(articles):
    return [article.text.partition("\n")[0] for article in articles]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_only_articles_are_read(read, encoding):
    pages = [
        page("Große &amp; kleine", "Ein [[Text]].<ref>x</ref>\n\nMehr.[[Kategorie:X]]"),
        page("B", "#WEITERLEITUNG [[A]]", '<ns>0</ns><redirect title="A" />'),
        page("C", "#redirect [[A]]"),
        page("Kategorie:X", "Text", "<ns>14</ns>"),
        page("Kategorie:Y", "Text", ""),
    ]
    (article,), damaged, counts = read(bz2.compress((HEADER + "".join(pages) + FOOTER).encode(encoding)))
    assert article.url == "https://de.wikipedia.org/wiki/Gro%C3%9Fe_%26_kleine"
    assert article.text == "Große & kleine\n\nEin Text.\n\nMehr."
    assert (damaged, counts) == ([], {"articles": 1, "redirects": 2, "other_namespaces": 2})


@pytest.mark.parametrize("slices", [1, 2, 7, 61])
@pytest.mark.parametrize(
    "content",
    [XML, b"".join(STREAMS), b"".join(bz2.compress(XML[at : at + 101]) for at in range(0, len(XML), 101))],
    ids=["plain", "multistream", "streams cut anywhere"],
)
def test_each_page_is_read_once(read, content, slices):
    articles, damaged, _ = read(content, slices)
    assert (titles(articles), damaged) == (TITLES, [])


def test_only_a_dump_that_can_be_entered_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(wikipedia, "_SLICE_BYTES", (200, 200))
    for content, is_cut in ((XML, True), (b"".join(STREAMS), True), (bz2.compress(XML), False)):
        (tmp_path / "dump").write_bytes(content)
        assert (len(wikipedia.plan_dump(storage.describe(str(tmp_path / "dump")))) > 1) == is_cut


@pytest.mark.parametrize("slices", [1, 3, 40])
def test_a_corrupt_stream_costs_its_own_pages(read, slices):
    broken = STREAMS[2][:100] + b"broken" + STREAMS[2][106:]
    articles, (damage,), _ = read(b"".join([*STREAMS[:2], broken, *STREAMS[3:]]), slices)
    assert titles(articles) == TITLES[:3] + TITLES[6:]
    assert damage.offset == len(STREAMS[0] + STREAMS[1])


@pytest.mark.parametrize("slices", [1, 5])
@pytest.mark.parametrize(
    "content", [XML[:-13], XML[:-100], b"".join(STREAMS[:-1]), b"".join(STREAMS[:-1])[:-50]], ids=len
)
def test_a_cut_off_dump_is_damage(read, content, slices):
    articles, (damage,), _ = read(content, slices)
    assert titles(articles)[:27] == TITLES[:27]
    assert "cut off" in damage.problem


@pytest.mark.parametrize("broken", [PAGES[1].replace("</text>", "&"), PAGES[1][:-30]], ids=["invalid", "unended"])
def test_a_bad_page_costs_that_page(read, broken):
    articles, (damage,), _ = read((HEADER + PAGES[0] + broken + PAGES[2] + FOOTER).encode())
    assert (titles(articles), damage.offset) == (["P0", "P2"], len(HEADER + PAGES[0]))


@needs_data
@pytest.mark.parametrize(
    ("name", "count"),
    [("enwiki-pages-articles-shortened", 106), ("enwiki-table-markup", 5), ("bgwiki-pages-articles-shortened", 1)],
)
def test_real_dumps_come_out_without_markup(read, name, count):
    articles, damaged, _ = read((SHARED_DATA / f"reference/wikipedia/{name}.xml.bz2").read_bytes())
    assert (len(articles), damaged) == (count, [])
    lines = [line for article in articles for line in article.text.split("\n") if "$" not in line]
    marks = ("{{", "[[", "<ref", "'''", "thumb|", "||", "&nbsp;", "Category:", "Категория:")
    assert [line for line in lines if line == "External links" or any(mark in line for mark in marks)] == []
