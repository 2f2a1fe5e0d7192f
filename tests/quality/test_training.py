import random
import textwrap
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from quality_support import classified, model_path, quality_run, shared_texts, spam

from webtext.errors import UsageError, WebtextError
from webtext.filters import fasttext_models
from webtext.filters.quality_features import features_of, hashes_of, spell
from webtext.filters.quality_model import FOLDS, fold_of, load_classifier
from webtext.filters.quality_training import auc
from webtext.pipeline.engine.run import Lookahead
from webtext.pipeline.stages import classify

from support import html_page, kept_rows, needs_data, prose, write_jsonl, write_warc

GOOD = [prose(seed) for seed in range(35)]
SPAM = [spam(seed) for seed in range(30)]
WEB = SPAM + [prose(seed) for seed in range(100, 110)]
EVERYTHING = {"threshold": 0}
WEB_RULES = {"gopher": True, "c4": True, "fineweb": True, "language": True}


def scores_of(run):
    return {row["text"]: row["quality"] for row in kept_rows(run, classified(run))}


def trained(folder, web=WEB, good=GOOD, like="good", **settings):
    run = quality_run(folder, web, good, {"like": like, "keep": EVERYTHING}, **settings)
    return run, scores_of(run)


def separates(scores):
    return max(scores[text] for text in SPAM) < 0.5 < min(scores[text] for text in WEB[30:])


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("small"))


def test_a_few_dozen_documents_are_enough(small):
    run, scores = small
    report = run.findings.quality["web"]
    assert separates(scores)
    assert report.auc > 0.8
    assert (report.model, report.positives, report.negatives) == ("models/web.quality.bin", 35, 40)
    assert report.histogram == np.histogram(list(scores.values()), 20, (0, 1))[0].tolist()


def test_the_model_is_the_same_to_the_byte_in_any_layout(small, tmp_path):
    for name, texts in (("web", WEB), ("good", GOOD)):
        for number in range(3):
            write_jsonl(tmp_path / name / f"{number}.jsonl", texts[::-1][number::3])
    run, scores = trained(tmp_path, None, None)
    assert Path(model_path(run)).read_bytes() == Path(model_path(small[0])).read_bytes()
    assert scores == small[1]


def test_a_bounded_sample_does_not_depend_on_the_layout_either(tmp_path, monkeypatch):
    web, good, models = [spam(seed, 4) for seed in range(700)], [prose(seed, 4) for seed in range(500)], []
    for name, step in (("whole", 1), ("parts", -1)):
        run = quality_run(tmp_path / name, web[::step], good[::step], {"like": "good", "sample": 100})
        parts = classified(run)
        assert (run.findings.quality["web"].positives, run.findings.quality["web"].negatives) == (100, 100)
        models.append(Path(model_path(run)).read_bytes())
        monkeypatch.setattr("webtext.pipeline.engine.parts.PART_ROWS", 90)
    assert len(parts) > 5
    assert models[0] == models[1]


def test_the_saved_model_gives_the_same_scores_whatever_the_seed(small, tmp_path):
    run = quality_run(tmp_path, WEB, quality={"model": model_path(small[0]), "keep": EVERYTHING}, seed=7)
    assert scores_of(run) == small[1]
    assert run.findings.quality["web"].auc is None


def test_fasttext_itself_applies_the_saved_model_as_the_mean_of_its_folds(small):
    path, words = model_path(small[0]), ["cheap", "river", "garden", "casino", "harbour"]
    classifier = load_classifier(path)
    rows = [classifier.vocabulary.tolist().index(each) for each in hashes_of(words).tolist()]
    expected = 1 / (1 + np.exp(-classifier.weights[rows].mean()))
    assert fasttext_models.probabilities(path, [" ".join(words)], "good") == pytest.approx(expected, abs=1e-4)
    assert fasttext_models.predict(path, [prose(500), spam(500)])[0] == ["good", "other"]


def test_no_document_is_scored_by_a_model_that_saw_it_or_a_copy(tmp_path):
    """Each text has words of its own, which only a model that was trained on it can have a weight for."""
    marked = [f"{text} Mark{number}." for number, text in enumerate(WEB)]
    twins = [f"{text} And more." for text in marked]  # so that each mark is frequent enough to be learnt
    copies = [text.upper() for text in marked[30:]]
    more_twins = [f"{text} And yet more." for text in marked]
    run = quality_run(tmp_path, marked + twins + more_twins, GOOD + copies, {"like": "good", "keep": EVERYTHING})
    folds = {row["text"]: fold_of(np.array([row["draw"]], np.uint64))[0] for row in kept_rows(run, classified(run))}
    classifier, unseen = load_classifier(model_path(run)), 0
    for number, texts in enumerate(zip(marked, twins, more_twins, strict=True)):
        weights = classifier.weights[classifier.vocabulary.tolist().index(hashes_of([f"mark{number}"])[0])]
        holders = [folds[text] for text in texts] + [folds[texts[0]]] * (number >= 30)
        for fold in range(FOLDS):
            seen_twice = sum(holder != fold for holder in holders) >= 2
            assert (weights[fold] != 0) == seen_twice
            unseen += not seen_twice
    assert unseen > 10


def test_formatting_changes_neither_the_model_nor_a_score(small, tmp_path):
    good = [" ".join(text.split()).upper() for text in GOOD]
    web = ["\r\n".join(f"* **{line}**  " for line in textwrap.wrap(text, 30)) for text in WEB]
    run, scores = trained(tmp_path, web, good)
    assert Path(model_path(run)).read_bytes() == Path(model_path(small[0])).read_bytes()
    assert [scores[text] for text in web] == [small[1][text] for text in WEB]


def test_quotation_marks_and_ellipses_of_any_style_are_alike():
    texts = ['He said "it\'s fine"...', "he said “it’s fine”…", "HE SAID\n« its fine »."]
    first, *others = (features_of(pa.array([text])).hashes.tolist() for text in texts)
    assert others == [first, first]
    assert len(first) == 7 + 6


def test_every_feature_is_found_again_from_its_spelling():
    texts = pa.array(["İstanbul’s ΟΔΟΣ, Straße (ﬁne)… 北京市。", "", "!", "ภาษาไทย co\u00adop __label__x </s> ½ 5%"])
    features = features_of(texts)
    spellings = spell(texts, features, np.arange(len(features.hashes)))
    assert hashes_of(spellings).tolist() == features.hashes.tolist()
    assert all(each.split() == [each] for each in spellings)


@pytest.mark.parametrize(
    "disguise",
    [lambda text: text, lambda text: text.replace("\n", " "), lambda text: text.split("\n")[0]],
    ids=["nothing", "line breaks", "length"],
)
def test_sides_that_differ_only_in_form_stop_the_run(tmp_path, disguise):
    web, good = [prose(seed, 40) for seed in range(150)], [disguise(prose(seed, 40)) for seed in range(150, 300)]
    with pytest.raises(WebtextError, match=r"sources.web.quality: .* no better than chance.* AUC is 0\.[345]"):
        trained(tmp_path, web, good)


def german(seed):
    words = "der die und nicht Haus Wasser schön werden zwischen Straße Kinder müssen immer über Jahren gegen auch sich"
    return " ".join(random.Random(seed).choices(words.split(), k=80))


def test_another_language_is_not_taken_for_poor_quality(tmp_path):
    foreign = [german(seed) for seed in range(40)]
    with pytest.raises(WebtextError, match="no better than chance"):
        trained(tmp_path / "alike", [prose(seed) for seed in range(100, 140)] + foreign)
    with pytest.raises(WebtextError, match=r"`like` is mostly in 'en' and web is mostly in 'de'"):
        trained(tmp_path / "apart", foreign)
    run, scores = trained(tmp_path / "mixed", WEB + foreign)
    assert separates(scores)
    assert min(scores[text] for text in foreign) > max(scores[text] for text in SPAM)
    assert "`like` has no text in de" in run.findings.warnings[0]


@pytest.mark.parametrize(
    ("web", "good", "problem"),
    [(WEB, GOOD[:9], "`like` gives 9"), (WEB[:3] * 20, GOOD, "web gives 3"), ([""], GOOD, "web gives 0")],
)
def test_too_few_documents_stop_the_run(tmp_path, web, good, problem):
    with pytest.raises(WebtextError, match=f"too few documents to train on. {problem} "):
        trained(tmp_path, web, good)


def test_references_pass_the_sources_filters_except_the_one_against_wikipedia(tmp_path):
    articles = [{"text": text, "url": f"https://en.wikipedia.org/wiki/{n}"} for n, text in enumerate(GOOD)]
    write_jsonl(tmp_path / "articles.jsonl", articles + [f"A stub, number {n}." for n in range(20)])
    run, _ = trained(tmp_path, good=None, like="articles.jsonl", filters=WEB_RULES)
    assert run.findings.quality["web"].positives == 35
    assert str(tmp_path / "articles.jsonl") in run.inputs


def test_one_book_that_web_rules_refuse_still_gives_passages(tmp_path):
    (tmp_path / "book.txt").write_text(prose(0, 1000) + "\n\nThe sign read {closed} that day.\n\n" + prose(1, 1000))
    run, scores = trained(tmp_path, good=None, like="book.txt", filters={"c4": True})
    assert 25 < run.findings.quality["web"].positives < 35
    assert separates(scores)


def test_a_book_that_the_source_holds_too_stays_in_one_fold(tmp_path):
    book = prose(0, 2000)
    with pytest.raises(WebtextError, match="no better than chance"):
        trained(tmp_path, [*SPAM, book], [book])


def test_like_takes_crawl_files_and_reports_their_damage(tmp_path):
    warc = write_warc(tmp_path / "good.warc", [(f"https://a.test/{n}", html_page(text)) for n, text in enumerate(GOOD)])
    warc.write_bytes(warc.read_bytes()[:-200])
    run, scores = trained(tmp_path, good=None, like="good.warc")
    assert separates(scores)
    assert [damage.path for damage in run.findings.damaged] == [str(warc)]


def test_a_rerun_has_nothing_to_do(small):
    run = quality_run(Path(small[0].folder), quality={"like": "good", "keep": EVERYTHING})
    run.executor = Lookahead()
    assert scores_of(run) == small[1]


@pytest.mark.parametrize(
    ("quality", "problem"),
    [
        ({"like": "god"}, r"quality.like: no file at .* Nor is it a source. Did you mean 'good'\?"),
        ({"like": "web"}, "is the source being scored"),
        ({"like": "other.jsonl"}, r"quality.like: .*other.jsonl.* make the file a source"),
        ({"keep": "pareto"}, "give either `like`"),
        ({"like": "good", "model": "a.bin"}, "give either `like`"),
        ({"like": "good", "label": "hq"}, "`label` goes with `model`"),
        ({"like": "good", "keep": "0.1"}, r"keep: .*top"),
        ({"like": "good", "keep": "paretto"}, "pareto"),
        ({"like": "good", "keep": {"top": 10}}, "keep.top"),
        ({"like": "good", "keep": {"top": 0.1, "threshold": 0.5}}, "exactly one of"),
    ],
)
def test_wrong_settings_are_refused_before_any_work(tmp_path, quality, problem):
    write_jsonl(tmp_path / "other.jsonl", [{"body": "Some text."}])
    with pytest.raises(UsageError, match=problem):
        classify.check(quality_run(tmp_path, WEB, GOOD, quality))


def test_auc_counts_ties_half_and_heeds_weights():
    scores, good = np.array([1.0, 2, 2, 3]), np.array([False, False, True, True])
    assert auc(scores, good) == 3.5 / 4
    assert auc(scores, good, np.array([1.0, 3, 1, 1])) == 6.5 / 8


@needs_data
def test_scores_on_real_text_are_calibrated_probabilities(tmp_path):
    webtext, c4 = shared_texts("webtext/webtext-1k.jsonl.gz"), shared_texts("c4/c4-sample-a.json.gz")
    run, _ = trained(tmp_path / "train", c4[:500], webtext[:500])
    unseen = c4[500:999] + webtext[500:]
    scores = scores_of(quality_run(tmp_path / "test", unseen, quality={"model": model_path(run), "keep": EVERYTHING}))
    chances, good = np.array([scores[text] for text in unseen]), np.arange(len(unseen)) >= 499
    assert auc(chances, good) == pytest.approx(run.findings.quality["web"].auc, abs=0.04)
    assert auc(chances, good) > 0.75
    for low in (0, 0.25, 0.5, 0.75):
        within = (chances >= low) & (chances < low + 0.25)
        assert good[within].mean() == pytest.approx(chances[within].mean(), abs=0.08)
