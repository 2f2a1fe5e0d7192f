import shutil

import fasttext
import fsspec
import huggingface_hub
import pytest
from huggingface_hub import constants
from quality_support import classified, quality_run, spam

from webtext import storage
from webtext.errors import UsageError
from webtext.filters import fasttext_models
from webtext.pipeline.stages import classify
from webtext.pipeline.stages.models import locate_model, model_labels

from support import SHARED_DATA, dropped_rows, kept_rows, needs_data, prose


def train(folder, labels, **settings):
    lines = folder / "lines.txt"
    makers = dict(zip(labels, (prose, spam), strict=True))
    lines.write_text(
        "".join(
            f"__label__{label} {fasttext_models.flatten(make(n))}\n"
            for n in range(40)
            for label, make in makers.items()
        )
    )
    # With one thread fastText fills only a tenth of a new matrix, and the rest may hold anything.
    model = fasttext.train_supervised(str(lines), dim=8, epoch=20, lr=1.0, thread=11, verbose=0, **settings)
    model.save_model(str(path := folder / f"{labels[0]}.bin"))
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(tmp_path_factory.mktemp("model"), ["hq", "cc"])


def test_a_model_scores_text_with_line_breaks_as_fasttext_scores_it_on_one_line(tmp_path, model):
    texts = [prose(100), spam(100), f"{spam(101, 1)} </s>\r\n{prose(101)}"]
    run = quality_run(tmp_path, texts, quality={"model": model, "keep": {"threshold": 0.5}})
    parts = classified(run)
    kept = kept_rows(run, parts)
    assert [row["text"] for row in kept] == [texts[0], texts[2]]
    assert kept[0]["quality"] == pytest.approx(
        fasttext.load_model(str(model)).predict(" ".join(texts[0].split()))[1][0], abs=2e-5
    )
    assert dropped_rows(run, parts)[0]["quality"] < 0.5
    assert str(model) in run.inputs


def test_a_label_is_chosen_with_or_without_its_prefix_and_a_changed_model_is_noticed(tmp_path, model):
    def kept(label):
        run = quality_run(tmp_path, quality={"model": "m.bin", "label": label, "keep": {"top": 0.5}})
        return [row["text"] for row in kept_rows(run, classified(run))]

    quality_run(tmp_path, [prose(100), spam(100)])
    shutil.copy(model, tmp_path / "m.bin")
    assert (kept("hq"), kept("__label__cc")) == ([prose(100)], [spam(100)])
    shutil.copy(train(tmp_path, ["cc", "hq"]), tmp_path / "m.bin")
    assert kept("hq") == [spam(100)]


def test_a_missing_or_unknown_label_is_refused(tmp_path):
    path = train(tmp_path, ["fine", "poor"])
    with pytest.raises(UsageError, match=r"`label` is missing.*: (fine, poor|poor, fine)"):
        classify.check(quality_run(tmp_path, [], quality={"model": path}))
    with pytest.raises(UsageError, match=r"quality.label: .* Did you mean 'fine'"):
        classify.check(quality_run(tmp_path, [], quality={"model": path, "label": "Fine"}))


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda whole: b"", "is not a fastText model"),
        (lambda whole: b"version https://git-lfs.github.com/spec/v1\n" * 3, "is not a fastText model"),
        (lambda whole: whole[:300], "is cut off"),
        (lambda whole: whole[:-4], "is cut off"),
        (lambda whole: whole[:36] + b"\1" + whole[37:], "holds word vectors"),
    ],
)
def test_a_file_that_is_no_whole_classifier_is_refused(tmp_path, model, spoil, problem):
    (tmp_path / "m.bin").write_bytes(spoil(model.read_bytes()))
    with pytest.raises(UsageError, match=f"sources.web.quality.model: m.bin {problem}"):
        classify.check(quality_run(tmp_path, [], quality={"model": "m.bin"}))


@needs_data
def test_a_quantized_model_with_many_labels():
    path = str(SHARED_DATA / "langid" / "lid.176.ftz")
    labels = fasttext_models.read_labels(storage.describe(path))
    assert [f"__label__{label}" for label in labels] == fasttext_models.load(path).labels
    assert fasttext_models.predict(path, ["Bonjour à tous,\nmes chers amis.", prose(0)])[0] == ["fr", "en"]


def test_a_model_behind_a_url(tmp_path, model):
    with fsspec.open("memory://quality/model.bin", "wb") as file:
        file.write(model.read_bytes())
    run = quality_run(
        tmp_path, [prose(100), spam(100)], quality={"model": "memory://quality/model.bin", "keep": {"top": 0.5}}
    )
    assert [row["text"] for row in kept_rows(run, classified(run))] == [prose(100)]


@pytest.fixture
def hub(tmp_path, model, monkeypatch):
    """Stand in for the hub's network calls, over a real cache folder. Emptying the result takes it offline."""
    repos = {"org/one": ["README.md", "sub/q.bin"], "org/two": ["a.bin", "b.ftz"], "org/none": ["README.md"]}
    real_download = huggingface_hub.hf_hub_download

    def list_files(repo):
        if repo not in repos:
            raise ConnectionError("no answer")
        return repos[repo]

    def download(repo, file, local_files_only=False):
        if not local_files_only and file in list_files(repo):
            folder, commit = tmp_path / "cache" / f"models--{repo.replace('/', '--')}", "0" * 40
            storage.write_bytes(str(folder / "refs" / "main"), commit.encode())
            storage.write_bytes(str(folder / "snapshots" / commit / file), model.read_bytes())
        return real_download(repo, file, local_files_only=True)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "list_repo_files", list_files)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return repos


@pytest.mark.parametrize("name", ["org/one", "org/one/sub/q.bin", "org/two/b.ftz"])
def test_a_hub_model_is_downloaded_once_and_then_works_offline(tmp_path, hub, name):
    first = locate_model(quality_run(tmp_path, []), name, "model")
    hub.clear()
    run = quality_run(tmp_path)
    assert sorted(model_labels(run, name, "model")) == ["cc", "hq"]
    assert list(run.inputs.values()) == [first]


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("org/two", "several models. Name one of: a.bin, b.ftz"),
        ("org/none", "holds no .bin or .ftz file"),
        ("org/gone", "org/gone is no file here, and the Hugging Face hub did not give it: no answer"),
        ("org/one/wrong.bin", "did not give it"),
        ("models/missing.bin", "no file at"),
    ],
)
def test_a_wrong_model_name_is_refused(tmp_path, hub, name, problem):
    with pytest.raises(UsageError, match=f"^model: .*{problem}"):
        locate_model(quality_run(tmp_path, []), name, "model")
