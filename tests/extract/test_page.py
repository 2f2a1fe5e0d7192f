import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webtext.pipeline.extract.page import MAX_PAGE_BYTES, PageRefused, extract_page

from support import html_page, prose

either_extractor = pytest.mark.parametrize("extractor", ["fast", "trafilatura"])

TEXTS = {
    "ru": "Вчера в нашем городе открылась новая библиотека. Жители давно ждали этого события и пришли целыми семьями.",
    "zh": "昨天我们的城市开放了一座新的图书馆。居民们等待这一天已经很久了，许多人带着全家一起来参观。",
    "ja": "昨日、私たちの町に新しい図書館が開館しました。住民はこの日を長い間待っていて、家族そろって訪れました。",
    "de": "Gestern öffnete in unserer Stadt eine große Bücherei. Die Bürger hatten lange gewartet, hieß es später.",
    "th": "เมื่อวานนี้ห้องสมุดแห่งใหม่เปิดให้บริการในเมืองของเรา ชาวเมืองรอคอยวันนี้มานานและพากันมาทั้งครอบครัว",
    "ar": "افتتحت أمس مكتبة جديدة في مدينتنا. انتظر السكان هذا اليوم طويلا وجاءوا مع عائلاتهم لزيارتها.",
}
MENU = '<div><a href="/">Home</a> | <a href="/news">News</a> | <a href="/contact">Contact</a></div>'


def text_of(html, content_type=None, extractor="fast"):
    return extract_page(html if isinstance(html, bytes) else html.encode(), content_type, extractor).text


def paragraphs(text, form="<p>{}</p>"):
    return "".join(map(form.format, text.split("\n\n")))


@pytest.mark.parametrize("sentences", [1, 4, 8, 12, 40, 400])
def test_an_ordinary_article_comes_out_whole(sentences):
    for seed in range(30):
        text = prose(seed, sentences)
        assert text_of(html_page(text)) == text


@pytest.mark.parametrize("sentences", [2, 8, 24])
@pytest.mark.parametrize(
    ("frame", "form"),
    [
        ("{}", "<p>{}</p>"),
        ("{}", "{}<br><br>"),
        ("<pre>{}</pre>", "{}\n\n"),
        (MENU + "<font size=2>{}</font>", "{}<p>"),
        (f"<table><tr><td>{MENU}<td>{{}}</table>", "<p>{}</p>"),
        (f"<table><tr><td>{MENU}</td></tr><tr><td>{{}}</td></tr></table>", "{}<br><br>"),
        (f'<form id="aspnetForm">{MENU}<div>{{}}</div></form>', "<div>{}</div>"),
        ('<a name="top">{}', "<p>{}</p>"),
    ],
)
def test_plain_and_old_pages_come_out_whole(frame, form, sentences):
    for seed in range(10):
        text = prose(seed, sentences)
        assert text_of(frame.format(paragraphs(text, form))) == text


@pytest.mark.parametrize("language", TEXTS)
def test_other_scripts_come_out_whole(language):
    text = "\n\n".join(f"{number} {TEXTS[language]}" for number in range(3))
    assert text_of(html_page(text)) == text
    assert text_of(MENU + paragraphs(text)) == text


@pytest.mark.parametrize("sentences", [8, 24])
def test_what_surrounds_an_article_goes(sentences):
    text = prose(1, sentences)
    comments = "".join(
        f'<li class="comment"><b>Reader {n}</b> says:<p>{prose(n, 3)}</p><a href="/reply">Reply</a></li>'
        for n in range(10, 16)
    )
    html = f"""<div class="cookie-banner"><p>We use cookies to improve your experience. By using this site you accept
        our privacy policy.</p><button>Accept</button></div><header>{MENU}</header>
        <main><article>{paragraphs(text)}
        <div class="share">Share this: <a href="/f">Facebook</a> <a href="/t">Twitter</a></div></article>
        <div id="comments"><h3>6 comments</h3><ol>{comments}</ol></div></main>
        <aside><h3>Popular</h3><p>{prose(2, 2)}</p></aside><footer>© 2020 Example. All rights reserved.</footer>"""
    assert text_of(html) == text


def test_forum_posts_stay():
    posts = [prose(seed, 3) for seed in range(6)]
    thread = "".join(
        f'<div class="post"><div class="user"><a href="/u">member{n}</a></div><div class="message">{post}</div></div>'
        for n, post in enumerate(posts)
    )
    text = text_of(f'{MENU}<h1>Which bridge?</h1><div class="thread">{thread}</div>')
    assert [post in text for post in posts] == [True] * 6


def test_lists_tables_and_code_inside_an_article_stay():
    html = f"""{MENU}<article><p>{prose(1, 4)}</p><h2>Steps</h2><ul><li>Open the gate</li><li>Cross the yard</li></ul>
        <table><tr><th>Year</th><th>Boats</th></tr><tr><td>1901</td><td>14</td></tr></table>
        <pre>def f():\n    return 1</pre><p>{prose(2, 4)}</p></article>"""
    middle = "Steps\n\n- Open the gate\n- Cross the yard\n\nYear | Boats\n1901 | 14\n\ndef f():\n    return 1"
    assert text_of(html) == f"{prose(1, 4)}\n\n{middle}\n\n{prose(2, 4)}"


@pytest.mark.parametrize("html", ["", " ", "<script>run()</script>", "<frameset><frame src=a></frameset>", MENU])
def test_a_page_without_text_is_empty(html):
    assert text_of(html) == ""


@either_extractor
@pytest.mark.parametrize(
    ("language", "encoding"), [("ru", "windows-1251"), ("zh", "gbk"), ("ja", "shift_jis"), ("de", "iso-8859-1")]
)
@pytest.mark.parametrize(
    ("header", "meta"),
    [
        ('text/html; Charset="{}"', '<meta charset="koi8-r">'),
        ("text/html", '<meta http-equiv="Content-Type" content="text/html; charset={}">'),
        ("text/html; charset=iso-8559-1", "<meta charset={}>"),
        ("text/html; charset=wndows", '<meta charset="nonsense">'),
        ("text/html", ""),
    ],
)
def test_legacy_encodings(language, encoding, header, meta, extractor):
    html = f"<html><head><style>{'p {{}} ' * 3000}</style>{meta}</head><body><p>{TEXTS[language]}</p></body></html>"
    assert text_of(html.format(encoding).encode(encoding), header.format(encoding), extractor) == TEXTS[language]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_outranks_the_header(encoding):
    assert text_of(f"<p>{TEXTS['ru']}".encode(encoding), "text/html; charset=latin1") == TEXTS["ru"]


@either_extractor
@pytest.mark.parametrize("sentences", [1, 2, 12])
def test_each_paragraph_stands_once_however_often_the_page_is_read(extractor, sentences):
    text = prose(3, sentences)
    for _ in range(11):
        assert re.split("\n+", text_of(html_page(text), extractor=extractor)) == text.split("\n\n")


@either_extractor
def test_meta_tags_and_the_tagline_are_found_outside_the_main_text(extractor):
    head = b'<meta name="robots" content="noai"><meta http-equiv="X-Robots-Tag" content="noml"><meta charset="utf-8">'
    tagline = b"<div>From Wikipedia, the free encyclopedia</div>"
    page = extract_page(head + tagline + html_page(prose(1)), None, extractor)
    assert page.metas == [("robots", "noai"), ("X-Robots-Tag", "noml")]
    assert page.wikipedia_tagline
    assert not extract_page(html_page(prose(1)), None, extractor).wikipedia_tagline


@either_extractor
@pytest.mark.parametrize(
    ("piece", "count", "reason"),
    [
        (b"x", MAX_PAGE_BYTES + 1, "page_too_large"),
        (b"<tr><td>x", 1_000_000, "page_too_many_tags"),
        (b"<div>", 100_000, "page_too_deep"),
        (b"<p><b><i>x", 40_000, "page_too_many_tags"),
    ],
)
def test_a_page_past_a_limit_is_refused(piece, count, reason, extractor):
    with pytest.raises(PageRefused) as refusal:
        extract_page(piece * count, None, extractor)
    assert refusal.value.reason == reason


@either_extractor
@pytest.mark.parametrize(
    "odd",
    [
        "<p>{spaces}x</p>",
        "<pre>{spaces}x</pre>",
        '<table><tr><td colspan="9007199254740991">a<td>b</table>',
        "<div>" * 200,
    ],
)
def test_an_odd_page_within_the_limits_keeps_its_article(odd, extractor):
    text = prose(5, 4)
    found = text_of(f"<html><body><article><p>{text}</p>{odd.format(spaces=' ' * 10**6)}", extractor=extractor)
    assert text in found
    assert len(found.split()) < len(text.split()) + 200


_TAGS = """p div pre table tr td ol li br a b h1 svg math xmp plaintext noscript template select script title textarea
    link img frameset body html mi foreignObject desc noembed é"""
_PIECES = [
    *(form.format(tag) for tag in _TAGS.split() for form in ("<{}>", "</{}>", "<{} ")),
    *["<", ">", "/>", "</", "<!--", "-->", "<!", "<?", "<![CDATA[", "]]>", "<!DOCTYPE ", '"', "'", "=", " ", "\n", "&"],
    *["&amp;", "&#0;", "&#xD800;", "&#13;", "class=", "style=", "start=99999999999", "hidden", "href=#", prose(0, 1)],
]


@settings(max_examples=1500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([piece.encode() for piece in _PIECES]) | st.binary(max_size=4), max_size=60))
def test_mangled_html_gives_clean_text(pieces):
    html = b"".join(pieces)
    text = text_of(html, "text/html; charset=utf-8")
    assert text == text_of(html, "text/html; charset=utf-8")
    assert text == text.rstrip()
    assert {character for character in text if unicodedata.category(character) in ("Cc", "Cs")} <= set("\n\t")
