"""Classify: scores the documents of each source that has `quality`, and drops those that its rule does not keep."""

from collections.abc import Iterator

import msgspec
import numpy as np

from webtext.documents import text_batches, without_credentials
from webtext.errors import UsageError, suggest
from webtext.filters import fasttext_models, words
from webtext.filters.quality_model import GOOD, load_classifier
from webtext.filters.quality_settings import Quality
from webtext.manifests.findings import QualityReport
from webtext.pipeline.engine.parts import Part, add_verdicts, read_documents
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage
from webtext.pipeline.engine.work import Job
from webtext.pipeline.stages.models import model_labels, share_model
from webtext.pipeline.stages.quality_keep import keep
from webtext.pipeline.stages.quality_references import check_like
from webtext.pipeline.stages.quality_train import train

_MODULES = ("fasttext_models", "quality_features", "quality_model")
SCORE = Stage(
    "classify",
    ("pipeline/stages/classify.py", *words.CODE, *(f"filters/{name}.py" for name in _MODULES)),
    ("fasttext-community",),
)

HISTOGRAM_BINS = 20

_BATCH_BYTES = 4 << 20  # Arrow builds its table of the vocabulary anew for each
_GOOD_LABELS = (GOOD, "hq")  # ours and DCLM's


class Scored(msgspec.Struct, frozen=True):
    part: Part
    histogram: list[int]


def check(run: Run) -> None:
    for name, quality in _sections(run):
        if quality.model:
            _label(run, name, quality.model, quality.label)
        check_like(run, name, quality.like)


def describe(run: Run) -> Iterator[str]:
    for name, quality in _sections(run):
        judge = f"model {quality.model}" if quality.model else f"like {', '.join(quality.like)}"
        rule = next(
            f"{key} {value:g}" for key, value in msgspec.structs.asdict(quality.rule).items() if value is not None
        )
        yield f"Quality of {name}: {' '.join(map(without_credentials, judge.split(' ')))}; keep by {rule}"


def classify(run: Run, parts: list[Part]) -> list[Part]:
    """References are taken from the parts as they come in, so the order of the sources does not matter."""
    judged = {name: iter(_classify_source(run, name, quality, parts)) for name, quality in _sections(run)}
    return [next(judged[part.source]) if part.source in judged else part for part in parts]


def _classify_source(run: Run, name: str, quality: Quality, parts: list[Part]) -> list[Part]:
    if quality.model:
        model = share_model(run, quality.model, f"sources.{name}.quality.model")
        label = _label(run, name, quality.model, quality.label)
        report = QualityReport(model=without_credentials(quality.model))
    else:
        trained = train(run, name, quality, parts)
        model, label, published = trained.model, GOOD, f"models/{name}.quality.bin"
        run.findings.attachments[published] = model
        report = QualityReport(round(trained.auc, 4), published, [], trained.positives, trained.negatives)
    scored = run.each_part(SCORE, [part for part in parts if part.source == name], _score, model, label)
    report.histogram = [sum(each.histogram[number] for each in scored) for number in range(HISTOGRAM_BINS)]
    kept, report.cutoff = keep(run, [each.part for each in scored], sum(report.histogram), quality.rule)
    run.findings.quality[name] = report
    return kept


def _sections(run: Run) -> list[tuple[str, Quality]]:
    return [(name, source.quality) for name, source in run.recipe.sources.items() if source.quality]


def _label(run: Run, name: str, model: str, given: str | None) -> str:
    key = f"sources.{name}.quality"
    labels = model_labels(run, model, f"{key}.model")
    if given is None:
        if known := next((label for label in _GOOD_LABELS if label in labels), None):
            return known
        raise UsageError(f"{key}: `label` is missing. Name the one that means good: {', '.join(labels[:20])}.")
    if (label := given.removeprefix(fasttext_models.LABEL_PREFIX)) not in labels:
        raise UsageError(f"{key}.label: the model has no label {given!r}. {suggest(label, labels)}")
    return label


def _score(job: Job, part: Part, model: str, label: str) -> Scored:
    documents, path = read_documents(job, part, ["text", "draw"]), job.local_path(model)
    classifier, draws = load_classifier(path), documents["draw"].to_numpy()
    scores, start = np.empty(len(documents), np.float32), 0
    for batch in text_batches(documents["text"], _BATCH_BYTES):
        rows = slice(start, start := start + len(batch))
        if classifier:
            chances = classifier.scores(batch, draws[rows])
            scores[rows] = chances if label == GOOD else 1 - chances
        else:
            scores[rows] = fasttext_models.probabilities(path, batch.to_pylist(), label)
        job.progress(len(batch))
    histogram = np.histogram(scores, HISTOGRAM_BINS, (0, 1))[0].tolist()
    return Scored(add_verdicts(job, part, row=documents["row"], quality=scores), histogram)
