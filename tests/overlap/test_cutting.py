import random
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from overlap_support import around, clean, filtered_parts, outcome, words

from webtext import storage
from webtext.documents import batches
from webtext.filters import contamination, windows
from webtext.pipeline.engine.work import Job
from webtext.pipeline.sources.benchmarks import BenchmarkFiles
from webtext.pipeline.stages import benchmark_index, benchmark_report

from support import kept_rows, make_run, write_jsonl

EXAMPLE = words("example", 40)


def test_a_match_goes_with_200_characters_on_each_side(tmp_path):
    before, after = "é" + words(1, 100) + " ñ ", " ü " + words(2, 100)
    result = clean(tmp_path, [before + EXAMPLE + after, words(3, 100)], [EXAMPLE, words(4, 40)])
    assert sorted(result.texts) == sorted([before[:-200], after[200:], words(3, 100)])
    report = result.reports["quiz"]
    assert (report.examples, report.dirty_before, report.dirty_after) == (2, 1, 0)
    assert (report.ngrams, report.overlap_8gram) == (2 * 28, 0.5)


def test_pieces_have_ids_of_their_own_and_their_parents_other_columns(tmp_path):
    twice = f" {words(1, 150)} "
    write_jsonl(
        tmp_path / "web.jsonl", [{"text": EXAMPLE + twice + EXAMPLE + twice + EXAMPLE, "url": "https://a.test/"}]
    )
    write_jsonl(tmp_path / "quiz.jsonl", [EXAMPLE])
    run = make_run(
        tmp_path, sources={"web": {"kind": "documents", "paths": "web.jsonl"}}, benchmarks={"q": "quiz.jsonl"}
    )
    [parent] = kept_rows(run, filtered_parts(run))
    pieces = outcome(run).kept
    assert [piece["text"] for piece in pieces] == [twice[200:-200]] * 2
    assert len({row["id"] for row in [parent, *pieces]}) == 3
    assert {(piece["url"], piece["draw"]) for piece in pieces} == {("https://a.test/", parent["draw"])}


@pytest.mark.parametrize(
    ("length", "held", "cut"),
    [(40, 13, True), (40, 12, False), (8, 8, True), (12, 12, True), (12, 11, False), (7, 7, False)],
)
def test_thirteen_words_or_a_whole_short_example_match(tmp_path, length, held, cut):
    document = around(1, words("example", held))
    result = clean(tmp_path, [document], [words("example", length), words("other", 20)])
    assert (result.texts != [document]) == cut
    assert result.reports["quiz"].too_short == (length < 8)


@pytest.mark.parametrize(
    ("example", "page"),
    [
        (
            "She didn't think the café's well-known chef would leave",
            "SHE DIDN’T think—the\ncafe’s “well-known” chef, would leave!",
        ),
        ("a well-known long-term plan for the north-east coast", "a wellknown longterm plan for the northeast coast"),
        (
            "a wellknown longterm plan for all the northeast coast",
            "a well known long-term plan for all the north east coast",
        ),
        ("it's what they'd said we'll do", "it s what they d said we ll do"),
        ("the firm said it has n't met saatchi 's chief yet", "The firm said it hasn't met Saatchi's chief yet."),
        ("the Austro @-@ Hungarian Navy had 1 @,@ 500 men at sea", "the Austro-Hungarian Navy had 1,500 men at sea"),
        ("the old mill on the <unk> river burned down last year", "the old mill on the river burned down last year"),
        ("Question: Which gas do green plants take from the air?", "Which gas do green plants take from the air?"),
        (
            "Die Straße führt zum größten Büro der ganzen Stadt",
            unicodedata.normalize("NFD", "die STRASSE führt zum GRÖSSTEN Büro der ganzen Stadt"),
        ),
        (
            "the first office was filled with five fine files",
            "ｔｈｅ ﬁrst ofﬁce was ﬁl\u00adled with\u00a0ﬁve ﬁne ﬁles",
        ),
        ("今天早上我们在河边的市场里买了很多新鲜的水果", "今天早上，我们在河边的 市场里买了很多新鲜的水果。"),
    ],
)
def test_matching_ignores_case_punctuation_spacing_and_unicode_form(tmp_path, example, page):
    result = clean(tmp_path, [around(1, page)], [example])
    assert len(result.texts) == 2
    assert result.reports["quiz"].dirty_before == 1


@pytest.mark.parametrize(("held", "cut"), [(13, False), (25, False), (26, True)])
def test_two_characters_make_a_word_in_scripts_without_spaces(tmp_path, held, cut):
    example = "".join(chr(0x4E00 + number) for number in random.Random(1).sample(range(3000), 80))
    assert len(clean(tmp_path, [around(1, example[10 : 10 + held])], [example]).texts) == 1 + cut


@pytest.mark.parametrize(
    "page",
    [
        "The man grew old, therefore he sold his belongings.",
        "The man grew old, therefore his hair turned gray.",
        "he sold his belongings / The man grew old therefore",
    ],
)
def test_an_example_spread_over_short_fields_is_matched(tmp_path, page):
    row = {"choices": ["his hair turned gray.", "he sold his belongings."], "query": "The man grew old, therefore"}
    assert len(clean(tmp_path, [around(1, page)], [row]).texts) == 2


def test_a_question_with_all_of_its_short_choices_is_matched(tmp_path):
    row = {"choices": ["red", "green", "blue", "white"], "query": "What colour is grass?", "gold": 1}
    assert len(clean(tmp_path, [around(1, "What colour is grass? red, green, blue, white")], [row]).texts) == 2


def test_an_ngram_may_pass_from_one_field_into_the_next(tmp_path):
    row = {"context_options": [words(1, 20), words(2, 20)], "continuation": words(3, 20)}
    page = " ".join(words(1, 20).split()[-7:]) + " " + words(3, 6)
    assert len(clean(tmp_path, [around(1, page)], [row]).texts) == 2


def test_no_ngram_passes_between_examples_or_between_documents(tmp_path):
    first, second = words(1, 20).split(), words(2, 20).split()
    documents = [around(1, " ".join(first[-7:] + second[:7])), " ".join(first[:10]), " ".join(first[10:])]
    assert clean(tmp_path, documents, [" ".join(first), " ".join(second)]).texts == documents


@pytest.mark.parametrize(("copies", "cut"), [(10, True), (11, False)])
def test_a_phrase_in_more_than_ten_documents_is_common(tmp_path, copies, cut):
    phrase = words("example", 15)
    documents = [around(number, phrase, phrase) for number in range(copies)]
    result = clean(tmp_path, documents, [EXAMPLE])
    assert (result.texts != documents) == cut
    assert (result.reports["quiz"].dirty_before, result.reports["quiz"].dirty_after) == (1, 0 if cut else 1)
    assert result.dirty["quiz"][0]["dirty_after"] != cut


@pytest.mark.parametrize(
    ("row", "page"),
    [
        (EXAMPLE, EXAMPLE),
        (EXAMPLE, words("example", 21)),
        (EXAMPLE, " ".join([*EXAMPLE.split()[:14], "and", *EXAMPLE.split()[-14:]])),
        (words(1, 9), words(1, 9)),
        ({"query": words(1, 14), "choices": [words(2, 50), words(3, 50)]}, words(1, 14)),
    ],
)
def test_most_of_an_example_is_cut_however_many_documents_hold_it(tmp_path, row, page):
    result = clean(tmp_path, [around(number, page) for number in range(50)], [row])
    assert len(result.texts) == 100
    assert result.reports["quiz"].dirty_after == 0
    assert len(result.dirty["quiz"][0]["documents"]) == benchmark_report.LISTED_DOCUMENTS


def test_a_common_phrase_stays_where_the_rest_of_its_example_is_missing(tmp_path):
    innocent = [around(number, words("example", 14)) for number in range(12)]
    result = clean(tmp_path, [*innocent, around("guilty", EXAMPLE)], [EXAMPLE])
    assert result.texts[:12] == innocent
    assert not any(words("example", 5) in text for text in result.texts[12:])


@pytest.mark.parametrize(("kind", "matches", "pieces"), [("documents", 9, 10), ("documents", 10, 0), ("books", 10, 11)])
def test_more_than_ten_pieces_cost_a_document_but_not_a_book(tmp_path, kind, matches, pieces):
    result = clean(
        tmp_path, [around(1, *[EXAMPLE] * matches).replace(EXAMPLE, f"{words(2, 20)} {EXAMPLE}")], [EXAMPLE], kind
    )
    assert len(result.kept) == pieces
    assert [row["reason"] for row in result.dropped] == ([] if pieces else ["decontamination_shredded"])


def test_drops_name_the_benchmark_the_example_and_the_ngram(tmp_path):
    result = clean(tmp_path, [EXAMPLE, f"{words(1, 50)} {EXAMPLE} {words(2, 100)}"], [words(3, 20), EXAMPLE])
    assert len(result.kept) == 1
    assert {row["reason"] for row in result.dropped} == {"decontamination_nothing_left", "decontamination_short_piece"}
    assert all(f'quiz example 2 at "{words("example", 13)}"' in row["detail"] for row in result.dropped)


def test_a_match_deep_in_a_long_book_is_cut(tmp_path):
    before, after = (words(1, 5000) + " ") * 100, " " + words(2, 5000)
    result = clean(tmp_path, [before + EXAMPLE + after], [EXAMPLE])
    assert result.texts == [before[:-200], after[200:]]


def test_report_only_cuts_nothing(tmp_path):
    documents = [{"text": around(1, EXAMPLE), "url": "https://a.test/"}]
    result = clean(tmp_path, documents, [words(1, 20), EXAMPLE], report_only=True)
    assert result.texts == [around(1, EXAMPLE)]
    assert (result.reports["quiz"].dirty_before, result.reports["quiz"].dirty_after) == (1, 1)
    [line] = result.dirty["quiz"]
    assert (line["example"], line["text"]) == (2, EXAMPLE)
    assert line["documents"] == [
        {"id": result.kept[0]["id"].hex(), "source": "web", "url": "https://a.test/", "match": words("example", 13)}
    ]


def test_each_benchmark_has_its_own_report(tmp_path):
    write_jsonl(tmp_path / "web.jsonl", [around(1, EXAMPLE, words("partly", 9))])
    rows = {"first": [words(1, 20)], "second": [words("partly", 27), EXAMPLE], "third": [EXAMPLE]}
    paths = {name: str(write_jsonl(tmp_path / f"{name}.jsonl", each)) for name, each in rows.items()}
    result = outcome(make_run(tmp_path, sources={"web": {"kind": "documents", "paths": "web.jsonl"}}, benchmarks=paths))
    found = {name: (report.dirty_before, report.overlap_8gram) for name, report in result.reports.items()}
    assert found == {"first": (0, 0), "second": (1, (2 + 33) / (20 + 33)), "third": (1, 1)}
    assert [[line["example"] for line in lines] for lines in result.dirty.values()] == [[], [2], [1]]


def test_a_changed_benchmark_is_noticed(tmp_path):
    documents = write_jsonl(tmp_path / "web.jsonl", [around(1, EXAMPLE)])
    assert len(clean(tmp_path, documents, [words(1, 20)]).texts) == 1
    assert len(clean(tmp_path, documents, [EXAMPLE]).texts) == 2


def test_results_depend_on_neither_file_layout_nor_batch_sizes(tmp_path, monkeypatch):
    examples = [words(("example", number), 40) for number in range(30)]
    documents = [around(number, examples[number % 3], words(("example", 5), 14)) for number in range(60)]
    whole = clean(tmp_path / "one", documents, quiz := write_jsonl(tmp_path / "quiz.jsonl", examples))

    monkeypatch.setattr(benchmark_index, "SPILL_BYTES", 5000)
    monkeypatch.setattr(benchmark_index, "BATCH_BYTES", 1000)
    monkeypatch.setattr(batches, "__defaults__", (5000, 5000))
    monkeypatch.setattr("overlap_support.coalesce", list)
    for number in range(7):
        write_jsonl(tmp_path / "spread" / f"{number}.jsonl", documents[::-1][number::7])
    spread = clean(tmp_path / "many", tmp_path / "spread", quiz)

    assert sorted((row["id"], row["text"]) for row in spread.kept) == sorted(
        (row["id"], row["text"]) for row in whole.kept
    )
    assert (spread.reports, spread.dirty) == (whole.reports, whole.dirty)
    assert (whole.reports["quiz"].dirty_before, whole.reports["quiz"].dirty_after) == (4, 1)


def test_an_empty_corpus_is_reported_clean(tmp_path):
    assert clean(tmp_path, [""], [EXAMPLE]).reports["quiz"].dirty_before == 0


@pytest.mark.parametrize("example", [words("naïve", 400).replace("e", "é"), "".join(map(chr, range(0x4E00, 0x5200)))])
def test_every_ngram_is_found_once_where_a_long_text_is_divided(tmp_path, monkeypatch, example):
    write_jsonl(tmp_path / "quiz.jsonl", [example])
    job = Job(str(tmp_path), "index", (), lambda done, record: None)
    files = [storage.describe(str(tmp_path / "quiz.jsonl"))]
    index = benchmark_index.build_index(job, [BenchmarkFiles("quiz", files, ())], 13, 8).open(job)
    texts = pa.array(["skipped", example[:300], around(1, example, example), "", example[-300:]]).slice(1)
    whole, _ = index.find(texts)
    monkeypatch.setattr(windows, "WINDOW_BYTES", 500)
    monkeypatch.setattr(contamination, "_LONGEST_MATCH_BYTES", 200)
    divided, _ = index.find(texts)
    assert set(whole.texts) == {0, 1, 3}
    assert np.array_equal(whole, divided)
