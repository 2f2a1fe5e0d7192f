import gzip
import textwrap

import pytest

from webtext.pipeline.sources.books import clean_book, decode_book

from support import SHARED_DATA, needs_data, prose

STORY = prose(1, 80)


def wrapped(text, width=70, **options):
    return "\n\n".join(textwrap.fill(paragraph, width, **options) for paragraph in text.split("\n\n"))


@pytest.mark.parametrize(
    ("header", "footer"),
    [
        ("*** START OF THE PROJECT GUTENBERG EBOOK A TALE ***", "*** END OF THE PROJECT GUTENBERG EBOOK A TALE ***"),
        ("***START OF THIS PROJECT GUTENBERG EBOOK A VERY\nLONG TITLE***", "End of Project Gutenberg's A Tale, by X"),
        ("*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*Ver.04.29.93*END*", "End of this Project Gutenberg Etext"),
    ],
)
@pytest.mark.parametrize("credit", ["", "Produced by X and the Online\nTeam", "This etext was prepared by X."])
def test_gutenberg_wrapping_is_removed(header, footer, credit):
    book = (
        f"The Project Gutenberg EBook\n\n{header}\n\n\n{credit}\n\n\nA TALE\n\n{wrapped(STORY)}\n\n{footer}\n\nLicence"
    )
    assert clean_book(book.replace("\n", "\r\n")) == f"A TALE\n\n{STORY}"


def test_small_print_after_the_book_is_not_taken_for_its_header():
    book = (
        f"{STORY}\n\nEnd of Project Gutenberg Etext\n\n***START**THE SMALL PRINT!\nTerms\n*END*THE SMALL PRINT!*END*\n"
    )
    assert clean_book(book) == STORY


def test_another_publishers_book_keeps_its_opening():
    book = f"Produced by the author.\n\n{STORY}"
    assert clean_book(book) == book


@pytest.mark.parametrize("width", [45, 60, 72, 80, 100])
def test_wrapped_lines_are_joined(width):
    assert clean_book(wrapped(STORY, width)) == STORY


def test_indents_alone_can_mark_paragraphs():
    book = wrapped(STORY, initial_indent="    ").replace("\n\n", "\n")
    assert [line.strip() for line in clean_book(book).split("\n")] == STORY.split("\n\n")


@pytest.mark.parametrize(
    "passage",
    [
        "  The tide came in,\n  the tide went out,\n    and that was all.",
        "\n".join(f"And {noun} went slowly down the long and winding road towards the sea," for noun in "ABCDE"),
        "wheat        12 bushels      at four shillings and sixpence the bushel\n" * 2 + "oats     3     none",
        "1. The first of the rules is that nobody may enter after the lamps are\n2. The second",
    ],
)
def test_verse_tables_and_lists_keep_their_lines(passage):
    assert clean_book(f"{wrapped(STORY)}\n\n{passage}") == f"{STORY}\n\n{passage}"


def test_a_break_after_a_dash_or_in_chinese_leaves_no_space():
    line = "It was a long way from the harbour to the house of the doctor, a well-"
    assert clean_book(f"{wrapped(STORY)}\n\n{line}\nknown man.").endswith("a well-known man.")
    assert clean_book(wrapped("河水向东流去，" * 40, 35)) == "河水向东流去，" * 40


def test_lines_that_were_never_wrapped_stay():
    book = STORY.replace("\n\n", "\n")
    assert clean_book(book) == book


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "mac_roman"])
def test_mojibake_is_mended_and_sound_text_left(encoding):
    sound = "«Un café», dit-il.\n\nIRMÃ… “Yes.”"
    assert clean_book("The café wasn’t open.".encode().decode(encoding) + f"\n\n{sound}") == (
        f"The café wasn’t open.\n\n{sound}"
    )


def test_only_a_declared_encoding_is_used():
    assert decode_book(b"Character set encoding: ISO-8859-1\ncaf\xe9").endswith("café")
    with pytest.raises(UnicodeDecodeError):
        decode_book(b"caf\xe9")


@needs_data
@pytest.mark.parametrize("name", ["being_ernest", "dorian_gray", "huckleberry_finn"])
def test_real_books_lose_only_their_wrapping(name):
    given = gzip.decompress((SHARED_DATA / f"reference/books/{name}.txt.gz").read_bytes()).decode()
    book = clean_book(given)
    assert "Gutenberg" not in book
    assert "".join(book.split()) in "".join(given.split())
    assert len(book) > 0.9 * (len(given) - 20_000)
    assert book.replace("\n\n", "").count("\n") < given.count("\n") / 50
