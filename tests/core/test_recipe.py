import codecs

import msgspec
import pytest

from webtext.errors import UsageError
from webtext.pipeline.recipe_file import load_recipe, make_recipe

SOURCE = "sources:\n  web: {kind: crawl, paths: [a.warc]}\n"


def load(folder, content, *overrides):
    (folder / "r.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_recipe(str(folder / "r.yaml"), overrides)


def filters_of(source):
    return {name for name, value in msgspec.structs.asdict(source.filters).items() if value}


def test_scalars_mean_what_their_setting_needs(tmp_path):
    recipe = load(tmp_path, SOURCE + "language: no\ndedup: no\nseed: 010\noutput: 2024\nshards: {tokens: 1e9}")
    assert (recipe.language, recipe.dedup, recipe.seed, recipe.output) == (("no",), None, 10, "2024")
    assert recipe.shards.tokens == 10**9


@pytest.mark.parametrize(
    ("typed", "count"), [("300B", 3 * 10**11), ("1.5m", 1_500_000), ("5k", 5000), ("1_000", 1000), ("1,000,000", 10**6)]
)
def test_counts(tmp_path, typed, count):
    assert load(tmp_path, f"{SOURCE}shards:\n  tokens: {typed}").shards.tokens == count


@pytest.mark.parametrize(
    "content", [codecs.BOM_UTF8 + SOURCE.encode(), SOURCE.replace("\n", "\r\n").encode(), SOURCE.encode("utf-16")]
)
def test_files_as_editors_save_them(tmp_path, content):
    assert load(tmp_path, content) == load(tmp_path, SOURCE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SOURCE + "sharsd: {}", "sharsd: unknown key. Did you mean 'shards'"),
        (SOURCE + "shards: {format: lmc}", "shards.format: unknown value 'lmc'. Did you mean 'llmc'"),
        (SOURCE + "shards: {validation: 2}", "shards.validation: Expected `float` < 1"),
        (SOURCE + "shards: {tokens: 2.5}", "shards.tokens: expected a whole number"),
        (SOURCE + "shards:\n  validation: 0,5", "shards.validation: expected a number"),
        (SOURCE + "dedup:", "dedup: the value is missing"),
        (SOURCE + "  web: {kind: books, paths: b}", "line 3: 'web' is given twice"),
        (SOURCE + "  b: {kind: books, paths: b, weight: 1}", "sources.web has no weight"),
        (SOURCE + "  ../b: {kind: books, paths: b}", "rename '../b'"),
        (SOURCE + "  b: {kind: book, paths: b}", "sources.b.kind: unknown value 'book'. Did you mean 'books'"),
        (SOURCE + "  b: {kind: books}", "sources.b: `paths` is missing"),
        (SOURCE + "  b: {kind: books, paths: b, min_karma: 3}", "sources.b.min_karma: unknown key"),
        (SOURCE + "  b: {kind: books, paths: b, filters: {gopher: {min_word: 1}}}", "Did you mean 'min_words'"),
        ("sources:\n\tweb: x", "Indent with spaces"),
        ("", "`sources` is missing"),
        (b"output: caf\xe9\n", "Save the file as UTF-8"),
    ],
)
def test_mistakes_name_the_file_the_key_and_the_fix(tmp_path, content, message):
    with pytest.raises(UsageError, match=r"r\.yaml: ") as caught:
        load(tmp_path, content)
    assert message in str(caught.value)


def test_a_mapping_edits_the_default_filters_and_a_list_replaces_them():
    def source(kind, **settings):
        return make_recipe({"sources": {"a": {"kind": kind, "paths": "x", **settings}}}).sources["a"]

    web = {"opt_out", "wikipedia", "language", "gopher", "c4", "fineweb", "personal_data"}
    assert filters_of(source("crawl")) == filters_of(source("reddit")) == web
    assert filters_of(source("crawl", filters={"c4": False})) == web - {"c4"}
    assert filters_of(source("documents", filters={"gopher": True})) == {"wikipedia", "gopher"}
    assert filters_of(source("crawl", filters=["c4"])) == {"c4"}
    assert filters_of(source("crawl", filters=[])) == filters_of(source("books")) == set()


def test_overrides(tmp_path):
    content = SOURCE + "  v1.0: &b {kind: books, paths: b, filters: []}\n  c: {<<: *b, paths: c}"
    recipe = load(tmp_path, content, "sources.v1.0.filters.gopher.min_words=5", "language=[de, no]", "dedup=false")
    assert recipe.sources["v1.0"].filters.gopher.min_words == 5
    assert (recipe.sources["c"].paths, filters_of(recipe.sources["c"])) == (("c",), set())
    assert (recipe.language, recipe.dedup) == (("de", "no"), None)
    with pytest.raises(UsageError, match="KEY=VALUE"):
        load(tmp_path, SOURCE, "seed")


def test_a_resolved_recipe_can_be_run_again(tmp_path):
    recipe = load(
        tmp_path, SOURCE + "  r: {kind: reddit, paths: r, until: 2017-12-31, filters: {c4: off}}\ndedup: false"
    )
    assert make_recipe(msgspec.to_builtins(recipe)) == recipe


def test_an_override_keeps_what_a_short_form_said(tmp_path):
    content = """
        sources:
          a: {kind: crawl, paths: a, filters: [{gopher: {min_words: 5}}]}
          b: {kind: crawl, paths: b, filters: language}
        tokenizer: my/tokenizer.json
        benchmarks: {quiz: quiz.jsonl}"""
    overrides = ["sources.a.filters.gopher.max_words=900", "sources.b.filters.c4=false", "benchmarks.quiz.fields=text"]
    recipe = load(tmp_path, content, *overrides, "tokenizer.end_of_text=</s>")
    assert (recipe.sources["a"].filters.gopher.min_words, recipe.sources["a"].filters.gopher.max_words) == (5, 900)
    assert [filters_of(source) for source in recipe.sources.values()] == [{"gopher"}, {"language"}]
    assert (recipe.tokenizer.name, recipe.benchmarks["quiz"].paths) == ("my/tokenizer.json", ("quiz.jsonl",))
