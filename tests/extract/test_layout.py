"""How markup becomes text, with every block kept so that the model plays no part."""

import numpy as np
import pytest

from webtext.pipeline.extract.page import parse, read_page
from webtext.pipeline.extract.render import render


def laid_out(html):
    page, _ = read_page(parse(html.encode()))
    return render(page, np.ones(len(page.blocks), np.float32))


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<h1>Title</h1><p>One\n   two</p><div>Three</div>", "Title\n\nOne two\n\nThree"),
        ("one<br>two<br> <br>three<hr>four", "one\ntwo\n\nthree\n\nfour"),
        ("<div>before<p>inside</p>after</div>", "before\n\ninside\n\nafter"),
        ("<ul><li>a<li><p>b</p><p>more</p><li>• c</ul>", "- a\n- b\n\nmore\n\n• c"),
        ("<ol start=9><li>a<ul><li>b</ul><li>c<li>11. d e</ol>", "9. a\n- b\n10. c\n11. d e"),
        ("<table><tr><th>a<th>b<th>c<tr><td><p>1<td><td>3</table>", "a | b | c\n1 | | 3"),
        ("<table><tr><td>menu<td><p>one<p>two</table>", "menu\n\none\n\ntwo"),
    ],
)
def test_blocks_keep_their_shape(html, text):
    assert laid_out(html) == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<pre>\n  if a &lt; b:\n\tgo()\n\n  end\n</pre>", "  if a < b:\n\tgo()\n\n  end"),
        ("<p>Run</p><pre><code>  <b>new</b><i>Thing</i>\n    <b>x</b></code></pre>", "Run\n\n  newThing\n    x"),
        ("<pre><div>def f():</div><div>    pass</div></pre>", "def f():\n    pass"),
        ("<pre>a<br>&nbsp;&nbsp;b</pre>", "a\n  b"),
        ("<xmp><b> & </b></xmp>", "<b> & </b>"),
        ("<plaintext><b>\n  x", "<b>\n  x"),
    ],
)
def test_code_keeps_its_indentation(html, text):
    assert laid_out(html) == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<b>W</b><i>ord</i> H<sub>2</sub>O un<wbr>broken", "Word H2O unbroken"),
        ("<a href=/>Home</a><a href=/>News</a>", "Home News"),
        ("<b>one </b> <i> two</i>", "one two"),
        ("on <time>Monday</time>, <button>yes</button><button>no</button>", "on Monday, yes no"),
        ("a<!-- <p> -> -->b<?php x ?>c", "abc"),
        ("&amp;lt; &eacute;&#x4e2d;&nbsp;&gt; &#150;", "&lt; é中 > –"),
        ("a\x00b\x07c\x7fd\x9de&shy;f\u200bg\ufeffh\ue001i\u2028j", "abcdefghi j"),
        ("<ruby>漢<rp>(</rp><rt>kan</rt><rp>)</rp></ruby>字", "漢字"),
        ("<h2>Usage<a href=#usage>¶</a></h2>", "Usage"),
        ("""<p title='a > "b"' x"y=1 =z>text""", "text"),
    ],
)
def test_words_are_neither_glued_nor_split(html, text):
    assert laid_out(html) == text


@pytest.mark.parametrize(
    "hidden",
    [
        "<span hidden>no</span>",
        '<span style="color: red; DISPLAY : none !important">no <b>no</b></span>',
        '<span style="visibility:hidden">no</span>',
        '<span class="icon sr-only">no</span>',
        '<i aria-hidden="true">no</i>',
        "<script>no</script><style>no</style><template>no</template><svg><text>no</text></svg>",
        "<select><option>no</select><textarea>no</textarea><iframe>no</iframe>",
    ],
)
def test_hidden_text_is_left_out(hidden):
    assert laid_out(f"<p>one {hidden}two</p>") == "one two"


def test_a_page_that_waits_for_a_script_is_shown():
    text = "Words of the page. " * 100
    assert text.strip() in laid_out(f'<p>Loading</p><div style="display:none"><p>{text}</p></div>')


def test_a_repeated_paragraph_stands_once_but_a_short_heading_may_repeat():
    long = "This paragraph is there once for phones and once for wide screens."
    assert laid_out(f"<h2>Pros</h2><p>{long}</p>" * 2) == f"Pros\n\n{long}\n\nPros"
