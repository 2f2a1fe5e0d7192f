import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webtext.pipeline.sources.wikitext import plain_text


@pytest.mark.parametrize(
    ("wikitext", "text"),
    [
        ("'''Bold''' [[river]]s and [[Sea|''seas'']].", "Bold rivers and seas."),
        ("The ''Iliad'''s end", "The Iliad's end"),
        ('A<ref name="a/b">{{cite|x}}</ref> b<ref name=c /> c<!-- [[no]] -->.', "A b c."),
        ("[[File:a.png|thumb|A [[cat]] [http://a.test here]]]Text[[Category:X]][[de:Y]]", "Text"),
        ("[[Bild:a.JPG|mini|Katze]][[Kategorie:X]][[:Category:Y|y]] [[Rocky II: Z]]", "y Rocky II: Z"),
        ("{{Infobox\n| a = {{b|[[c|d]]}}\n|}}\nText", "Text"),
        ("See [http://a.test the [[site]]][http://b.test].", "See the site."),
        ("A ({{IPAc-en|a}}; {{respell|b}}; born 1900) and B ({{IPA-de|b}}), too", "A (born 1900) and B, too"),
        ("{{convert|5|to|8|km2|sqmi}}, {{convert|6|ft|2|in|m}}, {{cvt|-3|C}}", "5 to 8 km², 6 ft 2 in, -3 °C"),
        ("{{lang|fr|[[a|b]]}} {{lang-de|c}} {{nowrap|1=d = e}} {{nowrap|{{small|1=f=g}}}}", "b c d = e f=g"),
        ("{{As of|2010|5|lc=y}}, {{frac|1|1|2}}{{ndash}}{{val|3|e=8|u=m}}", "as of May 2010, 1 1/2–3×10⁸ m"),
        ("{{Nihongo|Tokyo|東京|Tōkyō}} {{formatnum:3003}} {{USS|Hornet|CV-8}}", "Tokyo (東京, Tōkyō) 3003 USS Hornet"),
        ("le {{date|4|mai|1900}}, {{unité|3|km}}, au {{s-|XIX}}", "le 4 mai 1900, 3 km, au XIXe siècle"),
        ("-{zh-hans:软件;zh-hant:軟體}-和-{人}-", "软件和人"),
        ("H<sub>2</sub>O, 10<sup>6</sup>, a < b &amp; c&nbsp;d &amp;lt;", "H2O, 10⁶, a < b & c d &lt;"),
        ("<nowiki>[[a]] ''b''</nowiki> <math>f''(x) = {{a}}</math>", "[[a]] ''b'' $f''(x) = {{a}}$"),
        ("<pre>\nif a:\n    b()\n</pre>", "if a:\n    b()"),
        ("<poem>\none\ntwo\n</poem>", "one\ntwo"),
        ("__NOTOC__\nOne\ntwo\n\n\nThree\n* a\n** b\n: c", "One two\n\nThree\n- a\n- b\nc"),
        ("A\n{| class=x\n|-\n| b\n{|\n| c\n|}\nd\n|}\nE", "A\n\nE"),
        ("A\n{|\n| b\n{{end}}\n== C ==\nD", "A\n\nC\n\nD"),
        ("A\n== B ==\n=== C ===\nD\n== Empty ==\n{{x}}\n== E ==\nF", "A\n\nB\n\nC\n\nD\n\nE\n\nF"),
        ("A\n==See also==\n* [[B]]\n==References==\n===Books===\n* C, 1900\n[[Category:D]]", "A"),
        ("A\n==Vaata ka==\n* [[B]]\n==Viited==\n<references/>\n==Välislingid==\n* [http://a.test C]", "A"),
        ("A\n==Films==\n* [[B]]\n==References==\n{{reflist}}", "A\n\nFilms\n\n- B"),
        ("Open {{never [[closed <ref> and ]] }} }} on", "Open on"),
        ("Before {{unclosed\n| a = b\n\nAfter.", "Before unclosed\n\nAfter."),
    ],
)
def test_markup_becomes_text(wikitext, text):
    assert plain_text(wikitext, hidden_links=frozenset({"kategorie"})) == text


def test_a_section_on_sources_can_be_part_of_the_article():
    paragraph = "Fruit holds much of it. " * 10
    assert paragraph.strip() in plain_text(f"A\n==Sources==\n{paragraph}\n==History==\nB")


@pytest.mark.parametrize(
    "opening", ["{{a|", "[[a|", "<ref>", "<ref ", "[http://a ", "{{nowrap|a", "<poem>", "-{", "( ,"]
)
def test_a_flood_of_unclosed_markup_spares_the_text_after_it(opening):
    assert plain_text(opening * 50_000 + "\n\nThe end.").endswith("The end.")


_PIECES = (
    "{{ }} [[ ]] [ ] | = == '' ''' <ref> </ref> <poem> </poem> <sup> {| |} * : a 1 ² ( ) ; &#0; &#55296; &#9999999;"
)
_TEMPLATES = "convert date val frac coord as_of ill nihongo lang 1er citation"


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*_PIECES.split(), *(f"{{{{{name}|" for name in _TEMPLATES.split()), "\n", " "])))
def test_mangled_markup_gives_text_without_marks(pieces):
    assert not {1, 2} & set(plain_text("".join(pieces) + "}}").encode())
