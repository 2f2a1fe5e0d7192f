from itertools import product

import pytest
from filter_support import outcomes, reasons
from hypothesis import given, settings
from hypothesis import strategies as st

from webtext.filters import chain, repetition
from webtext.filters.settings import FineWeb, Gopher

from support import prose

VOCABULARY = ["".join(letters) for letters in product("bdfgklmnprst", "aeiou", "bdfgklmnprst", "aeiou")]


def words(count, start=0):
    """Different words of four letters each."""
    return " ".join(VOCABULARY[start : start + count])


def lines(count, form="{}", start=0, length=8):
    return [form.format(words(length, start + length * number)) for number in range(count)]


def only(name, section, rule):
    """Settings that leave one rule at its default and open all the others."""
    fields = [field for field in section.__struct_fields__ if field != rule and field[:4] in ("min_", "max_")]
    is_count = ("max_words", "max_mean_word_length", "max_newlines_per_word")
    return [{name: {field: 0 if field[:3] == "min" else 10**9 if field in is_count else 1 for field in fields}}]


def repeating(n, copies, size):
    """A text of `size` bytes that holds one n-gram `copies` times."""
    text = " ".join(f"{words(n)} {VOCABULARY[100 + copy]}" for copy in range(copies))
    return f"{text} {words(1000, 200)}"[: size - 1] + "x"


def with_copy(separator, size):
    """Lines of `size` characters in all, of which 100 are a second copy."""
    return separator.join(["a" * 100, "b" * (size - 200), "a" * 100])


# Each rule, with a text exactly at its limit and one just past it.
GOPHER = {
    "min_words": (words(50), words(49)),
    "max_words": ("word " * 100_000, "word " * 100_001),
    "min_mean_word_length": ("abc " * 50, "abc " * 49 + "ab"),
    "max_mean_word_length": ("abcdefghij " * 50, "abcdefghij " * 49 + "abcdefghijk"),
    "max_hashes_per_word": ("#tag " * 10 + words(90), "#tag " * 11 + words(89)),
    "max_ellipses_per_word": ("so... so… " * 5 + words(90), "so... so… " * 5 + "so... " + words(89)),
    "max_bullet_lines": ["\n".join(lines(n, "- {}") + lines(100 - n)) for n in (90, 91)],
    "max_ellipsis_lines": ["\n\n".join(lines(n, "{}... ") + lines(100 - n)) for n in (30, 31)],
    "min_alphabetic_words": ("1,024 +++ " * 10 + words(80), "1,024 +++ " * 10 + "7 " + words(79)),
    "min_stop_words": ("The cat with it", "The cat in the hat"),
    "max_duplicate_paragraphs": ["\n\n".join(["a\nb"] * (n + 1) + lines(99 - n, "a\n{}")) for n in (30, 31)],
    "max_duplicate_paragraph_characters": (with_copy("\n\n", 500), with_copy("\n\n", 499)),
    "max_duplicate_lines": ["\n \n\u200d\n".join(["a"] * (n + 1) + lines(99 - n)) for n in (30, 31)],
    "max_duplicate_line_characters": (with_copy("\n", 500), with_copy("\n", 499)),
    **{
        f"max_top_{n}gram": (repeating(n, copies, size), repeating(n, copies, size - 1))
        for n, copies, size in ((2, 10, 450), (3, 9, 700), (4, 8, 950))
    },
    **{  # each limit is (20 - n) / 100, and each later copy has 4n bytes of letters
        f"max_repeated_{n}grams": (repeating(n, 21 - n, 400 * n), repeating(n, 21 - n, 400 * n - 1))
        for n in range(5, 11)
    },
}
FINEWEB = {
    "min_punctuated_lines": ["\n\n".join(lines(n, "{}.”") + lines(100 - n)) for n in (12, 11)],
    "max_short_lines": ["\n\n".join(["a" * 30] * n + ["a" * 31] * (100 - n)) for n in (67, 68)],
    "max_duplicate_line_characters": (with_copy("\n", 1000), with_copy("\n", 999)),
    "max_newlines_per_word": ["\n\n".join(["a"] * n + [words(100 - n)]) for n in (30, 31)],
}


@pytest.mark.parametrize("rule", Gopher.__struct_fields__)
def test_both_sides_of_each_gopher_limit(rule):
    assert reasons(list(GOPHER[rule]), only("gopher", Gopher, rule)) == [None, f"gopher_{rule}"]


@pytest.mark.parametrize("rule", FINEWEB)
def test_both_sides_of_each_fineweb_limit(rule):
    assert reasons(list(FINEWEB[rule]), only("fineweb", FineWeb, rule)) == [None, f"fineweb_{rule}"]


def test_a_drop_gives_value_and_limit_and_the_limit_can_move():
    text = f"the {words(18)} and"
    [row] = outcomes([text], ["gopher"])
    assert (row["detail"], row["excerpt"]) == ("words: 20 < 50", text)
    assert reasons([text], [{"gopher": {"min_words": 20}}]) == [None]


def test_list_and_table_marks_are_not_words():
    text = "\n".join(lines(20, "- | {} | x |", length=2))
    assert reasons([text], only("gopher", Gopher, "min_alphabetic_words")) == [None]


def test_repetition_is_summed_over_the_windows_of_a_long_document():
    unique = " ".join(f"w{number}" for number in range(repetition._WINDOW_WORDS))
    texts = [f"{unique} {words(500)}", f"{unique} {f'{words(50)} ' * 1000}"]
    assert reasons(texts, only("gopher", Gopher, "max_repeated_10grams")) == [None, "gopher_max_repeated_10grams"]


@pytest.mark.parametrize(
    ("line", "after"),
    [
        ("Share this", ""),
        ("Three words stay", "Three words stay"),
        ("Three\xa0words\xa0stay", "Three\xa0words\xa0stay"),
        ("Please enable JavaScript to go on.", ""),
        ("Read our Privacy Policy {here}.", ""),
        (f"A word {'x' * 1000}", f"A word {'x' * 1000}"),
        (f"A word {'x' * 1001}", ""),
        ("It is so.[1][23] Really[citation needed], see items[0].", "It is so. Really, see items[0]."),
        ("def f(x):\n    if x:\n\treturn\nf(1)", "def f(x):\n    if x:\n\treturn\nf(1)"),
        ("- the first item\n- second\n  - a nested item", "- the first item\n  - a nested item"),
    ],
)
def test_c4_edits_lines_and_keeps_the_layout(line, after):
    [row] = outcomes([f"Menu\n{prose(1)}\r\n\r\n{line}\n\n\n{prose(2)}\n"], ["c4"])
    assert row["text"] == "\n\n".join(filter(None, [prose(1), after, prose(2)]))


def test_c4_page_rules():
    texts = [prose(1, 5), prose(1, 4), f"{prose(1)} Lorem Ipsum.", f"{prose(1)} {{x}}", "Menu"]
    assert reasons(texts, ["c4"]) == [
        None,
        "c4_min_sentences",
        "c4_lorem_ipsum",
        "c4_curly_bracket",
        "c4_min_sentences",
    ]
    lenient = {"min_sentences": 0, "drop_lorem_ipsum": False, "drop_curly_bracket": False}
    assert reasons(texts, [{"c4": lenient}]) == [None, None, None, None, "empty"]


def test_c4_as_in_its_paper_with_phrases_taken_literally():
    paper = {"min_sentences": 0, "require_end_punctuation": True, "remove_lines_with": ["(ad*"]}
    [row] = outcomes(
        ["It ends well.\nIt has no end\nIt trails off...\nAn (AD* is here.\nI like JavaScript."], [{"c4": paper}]
    )
    assert row["text"] == "It ends well.\nI like JavaScript."


def test_fineweb_judges_the_lines_that_c4_leaves():
    text = "\n".join([*lines(20, length=2), prose(1)])
    assert reasons([text], ["fineweb"]) == ["fineweb_max_short_lines"]
    assert reasons([text], ["c4", "fineweb"]) == [None]


def test_too_many_lines(monkeypatch):
    monkeypatch.setattr(chain, "MAX_LINES", 4)
    assert reasons([prose(1), prose(1) + "\n"], ["gopher"]) == [None, "too_many_lines"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text() | st.text("a .\n\r\t{-\xa0\0中") | st.integers(0, 3).map(prose), max_size=6))
def test_a_verdict_does_not_depend_on_the_rest_of_the_batch(texts):
    lenient = {"gopher": {"min_words": 0, "min_mean_word_length": 0}, "c4": {"min_sentences": 1, "min_line_words": 1}}

    def verdicts(batch):
        return [row | {"id": None} for row in outcomes(batch, lenient, "any")]

    assert verdicts(texts) == [verdicts([text])[0] for text in texts]
