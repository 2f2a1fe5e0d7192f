import numpy as np
import pyarrow as pa
import pytest
from quality_support import classified, quality_run, spam

from webtext.documents import DOCUMENTS, table_of
from webtext.filters.quality_settings import Keep
from webtext.pipeline.engine.parts import Part, add_documents
from webtext.pipeline.engine.run import Executor
from webtext.pipeline.engine.work import Job
from webtext.pipeline.stages import quality_keep
from webtext.pipeline.stages.quality_keep import KEEP

from support import dropped_rows, kept_rows, prose


def kept_numbers(folder, scores, rule, pieces=1, draws=None, seed=0):
    """Apply a rule to documents with the given scores, and return the numbers of those that it keeps."""
    run, count = quality_run(folder, [], seed=seed), len(scores)
    table = table_of(
        DOCUMENTS,
        id=[number.to_bytes(16, "little") for number in range(count)],
        text=[str(number) for number in range(count)],
        quality=pa.array(scores, pa.float32()),
        draw=np.arange(count, dtype=np.uint64) if draws is None else draws,
    )
    job = Job(run.work.corpus, f"given/{pieces}", (), lambda done, record: None)
    parts = [add_documents(job, Part("web"), table.take(np.arange(n, count, pieces)), str(n)) for n in range(pieces)]
    return sorted(int(row["text"]) for row in kept_rows(run, quality_keep.keep(run, parts, count, rule)[0]))


@pytest.mark.parametrize("score", [0, 0.5, 0.75, 0.9, 0.99, 1])
def test_pareto_keeps_what_gpt3s_rule_would(tmp_path, score):
    count, chance = 20_000, (2 - score) ** -9
    kept = kept_numbers(tmp_path, [score] * count, Keep(pareto=9))
    assert len(kept) == pytest.approx(count * chance, abs=4 * (count * chance * (1 - chance)) ** 0.5)


def test_copies_share_one_draw_and_the_seed_changes_it(tmp_path):
    draws = np.arange(200, dtype=np.uint64) // np.uint64(2)
    first, second = (kept_numbers(tmp_path, [0.9] * 200, Keep(pareto=9), draws=draws, seed=seed) for seed in (0, 1))
    assert first == sorted(number ^ 1 for number in first)
    assert first != second


@pytest.mark.parametrize("gathered", [1 << 16, 20, 0])
def test_a_top_share_is_exact_in_any_layout_even_among_equal_scores(tmp_path, monkeypatch, gathered):
    monkeypatch.setattr(quality_keep, "MAX_GATHERED", gathered)
    scores = np.random.default_rng(0).choice([0, 0.2, 0.5, 0.50001, 1], 1000)
    kept = kept_numbers(tmp_path, scores, Keep(top=0.317))
    assert len(kept) == 317
    assert scores[kept].min() >= np.delete(scores, kept).max()
    assert kept_numbers(tmp_path, scores, Keep(top=0.317), pieces=7) == kept


def test_the_ends_of_a_top_share_and_of_a_threshold(tmp_path):
    scores = [0, 0.69, 0.7, 1]
    assert kept_numbers(tmp_path, scores, Keep(top=1)) == [0, 1, 2, 3]
    assert kept_numbers(tmp_path, scores, Keep(top=0.01)) == [3]
    assert kept_numbers(tmp_path, scores, Keep(threshold=0.7)) == [2, 3]
    assert kept_numbers(tmp_path, [], Keep(top=0.5)) == []


def test_a_new_rule_neither_trains_nor_scores_and_drops_say_why(tmp_path):
    class Recorder(Executor):
        def run(self, phase):
            stages.add(phase.stage)
            super().run(phase)

    web = [spam(seed) for seed in range(30)] + [prose(seed) for seed in range(100, 110)]
    classified(quality_run(tmp_path, web, [prose(seed) for seed in range(30)]))
    run, stages = quality_run(tmp_path, quality={"like": "good", "keep": {"top": 0.25}}), set()
    run.executor = Recorder()
    parts = classified(run)
    kept, dropped = kept_rows(run, parts), dropped_rows(run, parts)
    assert stages == {KEEP}
    assert [row["text"] for row in kept] == web[30:]
    assert run.findings.quality["web"].cutoff == min(row["quality"] for row in kept)
    assert len(dropped) == 30
    for row in dropped:
        assert row["reason"] == "quality"
        assert row["detail"].startswith(f"score: {row['quality']:.6g} < ")
