import numpy as np
import pytest

from webtext.pipeline.extract.fast import Model, main_text
from webtext.pipeline.extract.training.examples import examples_of, site_of
from webtext.pipeline.extract.training.fit import boost, fit, to_forest
from webtext.pipeline.extract.training.labels import from_snippets, from_text

from support import html_page, prose


def test_the_forest_agrees_with_lightgbm():
    random = np.random.default_rng(0)
    rows = np.hstack((random.normal(size=(3000, 4)), random.integers(-1, 3, (3000, 4)))).astype(np.float32)
    labels = rows[:, 0] * rows[:, 4] + rows[:, 1] + random.normal(size=3000) > 0
    booster = boost(rows, labels, np.ones(3000), trees=30)
    assert to_forest(booster).predict(rows.T.copy()) == pytest.approx(booster.predict(rows), abs=1e-4)


def test_training_is_reproducible_and_learns(tmp_path):
    rows = [
        {"url": f"https://site{n}.example/", "html": html_page(prose(n)), "text": prose(n), "page_type": "article"}
        for n in range(201)
    ]
    held_out, *examples = [example for row in rows for example in examples_of(row)]
    for name in "ab":
        fit([example for example in examples if example.site != held_out.site]).save(tmp_path / f"{name}.npz")
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()
    assert main_text(held_out.page, Model.load(tmp_path / "a.npz")) == prose(0)


def test_labels_follow_the_gold_text():
    labels, _ = from_text(["Home", "Steps", prose(1, 2), prose(2, 2)], f"Steps\n{prose(1, 2)}")
    assert labels.round().tolist() == [0, 1, 1, 0]


def test_snippets_label_their_blocks_and_the_peers_between():
    texts = ["menu", "first words", "middle", "advert", "last words", "unknown"]
    labels, weights = from_snippets(texts, np.array([0, 1, 1, 3, 1, 1]), ["first", "last"], ["menu"])
    assert labels.tolist() == [0, 1, 1, 0, 1, 0]
    assert (weights > 0).tolist() == [True, True, True, False, True, False]


@pytest.mark.parametrize(
    "url",
    [
        "https://news.example.co.uk/a",
        "http://www.example.com:8080",
        "https://web.archive.org/web/2020/https://example.de/a",
        "hard::example.com-story.html",
    ],
)
def test_a_publishers_hosts_are_one_site(url):
    assert site_of(url) == "example"
