import subprocess
import sys

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from webtext.pipeline import bridges, graph, transforms
from webtext.pipeline.engine.beam_tasks import RunTasks
from webtext.pipeline.engine.tasks import Assignment, task

from corpora import assert_accounted, manifest_of, rows_of, text_source, texts_of, write_recipe
from mishaps import behave
from support import ROOT, dropped_rows, html_page, make_run, prose, write_jsonl, write_warc


def test_the_example_puts_its_own_steps_between_ours(tmp_path):
    texts = ["He said “no”.", 'He said "no".', "Visit our casino.", "", prose(1, 40)]
    write_jsonl(tmp_path / "quiz.jsonl", [prose(1, 40)[1500:1700]])
    recipe = write_recipe(tmp_path, sources={"a": text_source(tmp_path, "a", texts)}, benchmarks={"quiz": "quiz.jsonl"})
    subprocess.run([sys.executable, ROOT / "examples/own_beam_step.py", recipe], check=True)
    manifest = manifest_of(tmp_path / "corpus")
    assert manifest["sources"]["a"]["dropped"] == {"empty": 1, "exact_duplicate": 1, "user_step": 1}
    assert 'He said "no".' in texts_of(tmp_path / "corpus")
    assert manifest["benchmarks"]["quiz"]["dirty_before"] == 1
    assert len(manifest["inputs"]) == 2
    assert_accounted(tmp_path / "corpus")


def test_new_and_split_documents_count_as_read(tmp_path):
    recipe = write_recipe(tmp_path, sources={"a": text_source(tmp_path, "a", ["first|second"])})
    with beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner"])) as pipeline:
        parts = pipeline | transforms.Extract(recipe) | transforms.Filter(recipe)
        pieces = (
            parts
            | transforms.ToDocuments(recipe)
            | beam.FlatMap(lambda d: [d | {"text": t} for t in d["text"].split("|")])
        )
        new = pipeline | beam.Create([{"source": "a", "text": "third", "url": "https://me:pw@a.example/"}])
        _ = (pieces, new) | beam.Flatten() | transforms.ToParts(recipe, replacing=parts) | transforms.Mix(recipe)
    rows = rows_of(tmp_path / "corpus")
    assert sorted((row["text"], row["url"]) for row in rows) == [
        ("first", None),
        ("second", None),
        ("third", "https://a.example/"),
    ]
    assert len({row["id"] for row in rows}) == 3
    assert_accounted(tmp_path / "corpus")


def test_all_that_comes_of_a_page_inherits_its_opt_out(tmp_path):
    headers = [("Content-Type", "text/html"), ("X-Robots-Tag", "noai")]
    write_warc(tmp_path / "a.warc", [("https://a.example/", html_page(prose(1)))], headers)
    run = make_run(tmp_path, sources={"a": {"kind": "crawl", "paths": "a.warc"}})
    (part,) = graph.read_sources(run)
    (page,) = bridges.documents_of(run.work, part)
    halves = bridges.part_from(run.work, "a/", part, [page | {"text": prose(seed)} for seed in (2, 3)])
    assert [row["reason"] for row in dropped_rows(run, graph.filter_parts(run, [halves]))] == ["opt_out"] * 2


def test_tasks_are_counted_in_beams_metrics(tmp_path):
    assignments = [Assignment(str(tmp_path), f"stage/{n}", task(behave, "raise", n), 5) for n in (0, 9)]
    pipeline = beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner"]))
    _ = pipeline | beam.Create(assignments) | RunTasks(60)
    counters = pipeline.run().metrics().query()["counters"]
    assert {each.key.metric.name: each.result for each in counters} == {
        "stage_tasks": 1,
        "stage_amount": 5,
        "stage_failures": 1,
    }
