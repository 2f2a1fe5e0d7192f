import pytest

from webtext.errors import UsageError
from webtext.pipeline import graph
from webtext.pipeline.sources.companions import data_files

from support import html_page, kept_rows, make_run, prose, write_jsonl, write_warc

COMPANIONS = """README.md README.zh-CN.md LICENSE LICENSE-MIT license.txt SHA256SUMS a-md5sums.txt a.warc.gz.sha256
    a.cdx.gz a.cdxj dataset_info.json _common_metadata load.py wget.log recipe.yaml cover.jpg item_meta.xml"""


def run_of(folder, names, kind="documents", paths=("in",)):
    for name in names.split():
        (folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "in" / name).write_text(f"About {name}.")
    return make_run(folder, sources={"s": {"kind": kind, "paths": list(paths)}})


@pytest.mark.parametrize("kind", ["documents", "crawl"])
@pytest.mark.parametrize("path", ["in", "in/**"])
def test_a_data_set_gives_its_data_and_names_the_rest(tmp_path, kind, path):
    if kind == "crawl":
        write_warc(tmp_path / "in/a.warc.gz", [("http://a.test/", html_page(prose(1)))])
    else:
        write_jsonl(tmp_path / "in/data/a.jsonl", [prose(1)])
    run = run_of(tmp_path, COMPANIONS, kind, [path])
    graph.check(run)
    assert [row["text"] for row in kept_rows(run, graph.read_sources(run))] == [prose(1)]
    (warning,) = run.findings.warnings
    assert "in/README.md" in warning
    assert "and 12 more" in warning


@pytest.mark.parametrize(
    ("names", "paths"),
    [
        ("license_plates.txt notice-board.md readme.jsonl changelog.csv", ["in"]),
        ("a.py b.log", ["in"]),
        ("README.md a.jsonl", ["in", "in/README.md"]),
        ("a/README.md b/README.txt", ["in/**/README*"]),
        ("a.py b.jsonl", ["in/*.py", "in/b.jsonl"]),
    ],
)
def test_data_and_files_that_are_asked_for_stay(tmp_path, names, paths):
    assert len(data_files(run_of(tmp_path, names), paths, "paths")) == len(names.split())


def test_text_files_among_tables_are_pointed_out(tmp_path):
    run = run_of(tmp_path, "a.jsonl notes.txt")
    data_files(run, ["in"], "paths")
    assert "notes.txt" in run.findings.warnings[0]


def test_a_folder_of_nothing_but_companions_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"README.md.*no other file"):
        graph.check(run_of(tmp_path, "README.md LICENSE"))
