import pyarrow.parquet as pq
import pytest

from corpora import assert_accounted, command, manifest_of, rows_of, texts_of, tokens_of
from support import SHARED_DATA, needs_data, write_jsonl, write_warc

pytestmark = needs_data


def pages(name):
    return [(row["url"], row["html"]) for row in pq.read_table(SHARED_DATA / f"pages/{name}.parquet").to_pylist()]


@pytest.fixture(scope="module")
def warcs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warcs")
    for name in ("multilingual", "news", "wcxb"):
        write_warc(folder / f"{name}.warc", pages(name))
    return folder


def test_real_pages_give_shards_that_decode_to_exactly_the_documents(warcs, tmp_path):
    assert command("run", warcs, "-o", tmp_path).returncode == 0
    for split in ("train", "val"):
        documents = [row["text"] for row in rows_of(tmp_path) if row["split"] == split]
        assert sorted(texts_of(tmp_path, split)) == sorted(documents)
    source = manifest_of(tmp_path)["sources"]["crawl"]
    assert source["read"] == 2226
    assert source["documents"] > 1000
    assert_accounted(tmp_path)


def test_the_gpt3_preset_runs_to_five_sources_with_the_papers_weights(warcs, tmp_path):
    (tmp_path / "gpt3.yaml").write_text(command("init", "gpt3").stdout)
    posts = [{"id": str(n), "url": url, "score": 5, "created_utc": 1.5e9} for n, (url, _) in enumerate(pages("news"))]
    books = sorted(map(str, SHARED_DATA.glob("reference/books/*")))
    settings = {
        "sources.wikipedia.paths": SHARED_DATA / "reference/wikipedia/enwiki-pages-articles-shortened.xml.bz2",
        "sources.books1.paths": books[:2],
        "sources.books2.paths": books[2:4],
        "sources.webtext2.paths": write_jsonl(tmp_path / "RS_2017.ndjson", posts),
        "sources.webtext2.archive": warcs / "news.warc",
        "sources.common-crawl.paths": warcs / "wcxb.warc",
        "benchmarks.lambada": SHARED_DATA / "evals/lambada_test.jsonl",
        "shards.tokens": 20_200,  # the Pareto rule leaves few of 1,500 pages
    }
    result = command("run", tmp_path / "gpt3.yaml", *(f"--set={key}={value}" for key, value in settings.items()))
    assert result.returncode == 0, result.stderr
    sources = manifest_of(tmp_path / "corpus")["sources"].values()
    assert [source["weight"] for source in sources] == [weight / 101 for weight in (3, 8, 8, 22, 60)]
    assert [source["train_tokens"] for source in sources] == [200 * weight for weight in (3, 8, 8, 22, 60)]
    assert len(tokens_of(tmp_path / "corpus")) == 20_200
    assert command("verify", tmp_path / "corpus").returncode == 0
