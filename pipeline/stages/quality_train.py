"""Trains a source's quality classifier: samples both sides, trains the folds side by side, and joins them."""

from collections import Counter

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from webtext.documents import text_batches
from webtext.errors import WebtextError
from webtext.filters import language, quality_training
from webtext.filters.quality_model import FOLDS, save_classifier
from webtext.filters.quality_settings import Quality
from webtext.filters.quality_training import Examples
from webtext.filters.words import split_words, text_draws
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Job
from webtext.pipeline.stages import filter, quality_sample
from webtext.pipeline.stages.quality_references import reference_parts

MIN_PASSAGES = 10

_CODE = (
    *filter.STAGE.code,
    *(f"filters/quality_{name}.py" for name in ("features", "model", "training")),
    *(f"pipeline/stages/quality_{name}.py" for name in ("sample", "train")),
)
SAMPLE = Stage("classify", _CODE, filter.STAGE.libraries)
TRAIN = Stage("classify", _CODE, filter.STAGE.libraries, unit="steps")


class Prepared(msgspec.Struct, frozen=True):
    positives: dict[str, int]  # passages by language
    negatives: dict[str, int]
    examples: str = ""
    vocabulary: str = ""
    features: int = 0

    def usable(self, side: dict[str, int]) -> int:
        """Count a side's passages in the languages that both sides have."""
        return sum(side[code] for code in self.positives.keys() & self.negatives.keys())


class Trained(msgspec.Struct, frozen=True):
    model: str
    auc: float
    needed_auc: float
    positives: int
    negatives: int


def train(run: Run, name: str, quality: Quality, parts: list[Part]) -> Trained:
    prepared = _prepare_examples(run, name, quality, parts)
    _check_sample(run, name, prepared)
    tasks = [task(_train_fold, prepared, fold, run.recipe.seed) for fold in range(FOLDS)]
    folds = run.execute(TRAIN, tasks, [1] * FOLDS)
    (trained,) = run.execute(TRAIN, [task(_join, prepared, tuple(folds))], [1])
    if trained.auc < trained.needed_auc:
        raise WebtextError(
            f"sources.{name}.quality: the classifier is no better than chance. Its held-out AUC is {trained.auc:.2f}, "
            f"and {trained.positives:,} passages from `like` against {trained.negatives:,} from {name} call for "
            f"{trained.needed_auc:.2f}. Their wording is too much alike, or they are too few to show a difference. "
            "Give `like` more or more distinct text, or remove `quality`."
        )
    return trained


def _prepare_examples(run: Run, name: str, quality: Quality, parts: list[Part]) -> Prepared:
    own = [part for part in parts if part.source == name and part.rows]
    plan = filter.filter_plan(run, name)
    plan = replace(plan, filters=replace(plan.filters, wikipedia=None))  # Wikipedia may well be what `like` names
    entries = sorted(set(quality.like))
    groups = [(own, quality.sample, None)] + [
        ([part for part in reference_parts(run, entry, parts) if part.rows], -(-quality.sample // len(entries)), plan)
        for entry in entries
    ]
    tasks, sizes = [], []
    for members, wanted, filters in groups:
        limit = quality_sample.pick_limit(members, wanted)
        tasks += [task(quality_sample.sample_part, part, limit, run.recipe.seed, name, filters) for part in members]
        sizes += [part.rows for part in members]
    results = iter(run.execute(SAMPLE, tasks, sizes))
    samples = [[next(results) for _ in members] for members, _, _ in groups]

    # A few books would leave some folds without any, so their passages go to folds of their own. That is safe unless
    # the source holds the same book.
    parents = [{parent for each in sample for parent in each.parents} for sample in samples[1:]]
    loose = {parent for group in parents if len(group) < quality_sample.FEW_DOCUMENTS for parent in group}
    if loose:
        loose.difference_update(*run.each_part(SAMPLE, own, quality_sample.held_draws, tuple(sorted(loose))))
    files = [tuple(each.file for each in sample if each.parents) for sample in samples]
    quotas = [(names, wanted) for names, (_, wanted, _) in zip(files, groups, strict=True)]
    return run.execute(TRAIN, [task(_prepare, tuple(quotas), tuple(sorted(loose)))], [1])[0]


def _check_sample(run: Run, name: str, prepared: Prepared) -> None:
    key, sides = f"sources.{name}.quality", {"`like`": prepared.positives, name: prepared.negatives}
    for side, counts in sides.items():
        if (total := sum(counts.values())) < MIN_PASSAGES:
            raise WebtextError(
                f"{key}: too few documents to train on. {side} gives {total} after the filters of {name}, and each "
                f"side needs {MIN_PASSAGES}. Add text, loosen those filters, or use `model:`."
            )
    if not prepared.examples:
        spoken = (f"{side} is mostly in {max(counts, key=counts.__getitem__)!r}" for side, counts in sides.items())
        raise WebtextError(
            f"{key}: {' and '.join(spoken)}, with too few documents in a shared language, so a classifier would learn "
            "language and not quality. Give `like` text in the source's language."
        )
    if prepared.usable(prepared.negatives) < 0.9 * sum(prepared.negatives.values()):
        missing = [code for code, _ in Counter(prepared.negatives).most_common() if code not in prepared.positives]
        run.findings.warnings.append(
            f"{key}: `like` has no text in {', '.join(missing[:5])}, so the scores of documents in "
            f"{'that language' if len(missing) == 1 else 'those languages'} say little."
        )


def _prepare(job: Job, quotas: tuple[tuple[tuple[str, ...], int], ...], loose: tuple[int, ...]) -> Prepared:
    """`quotas` are sampled files with the number of passages wanted from them, first of all the source's own."""
    groups = [quality_sample.lowest_picks(job, files, wanted) for files, wanted in quotas]
    good = np.arange(sum(map(len, groups))) >= len(groups[0])
    passages = pa.concat_tables(groups)
    del groups
    codes = np.array([code for batch in text_batches(passages["text"]) for code in language.guess(batch, "")], object)
    # Text in no language at all is a matter of quality, so it counts as the reference's own.
    spoken = Counter(codes[good & (codes != "")]) or Counter(codes[codes != ""])
    codes[codes == ""] = max(spoken, key=spoken.__getitem__, default=language.UNKNOWN)
    prepared = Prepared(dict(Counter(codes[good])), dict(Counter(codes[~good])))
    if min(prepared.usable(prepared.positives), prepared.usable(prepared.negatives)) < MIN_PASSAGES:
        return prepared
    weights = quality_training.balance(good, codes.tolist())
    order = np.lexsort((good, passages["pick"].to_numpy()))  # owes nothing to how `like` divides the references
    order = order[weights[order] > 0]
    passages, good, weights = passages.take(order), good[order], weights[order]
    texts, parents = passages["text"], passages["parent"].to_numpy().copy()
    if (spread := good & np.isin(parents, np.array(loose, np.uint64))).any():
        parents[spread] = text_draws(chosen := texts.filter(spread), split_words(chosen))
    examples, spellings = quality_training.make_examples(texts, good, parents, weights)
    del passages, texts
    table = pa.table(examples._asdict() | {"features": [each.tobytes() for each in examples.features]})
    return replace(
        prepared,
        examples=job.save_table("examples", table),
        vocabulary=job.save_json("vocabulary", spellings),
        features=len(spellings),
    )


def _read_examples(job: Job, prepared: Prepared) -> Examples:
    *columns, packed = job.read_table(prepared.examples).columns
    features = [np.frombuffer(each.as_buffer(), np.int32) for each in packed]
    return Examples._make([*(column.to_numpy() for column in columns), features])


def _train_fold(job: Job, prepared: Prepared, fold: int, seed: int) -> str:
    with job.scratch_folder() as folder:
        learnt = quality_training.train_fold(_read_examples(job, prepared), prepared.features, fold, seed, folder)
    return job.save_table("fold", pa.table(list(learnt.T), ["weight", "emphasis"]))


def _join(job: Job, prepared: Prepared, folds: tuple[str, ...]) -> Trained:
    learnt = [np.column_stack(job.read_table(fold).columns) for fold in folds]
    combined = quality_training.combine(_read_examples(job, prepared), learnt)
    with job.create("model.bin") as file:
        save_classifier(file, job.read_json(prepared.vocabulary, list[str]), combined.weights, combined.bias)
    counts = prepared.usable(prepared.positives), prepared.usable(prepared.negatives)
    return Trained(job.name_of("model.bin"), combined.auc, combined.needed_auc, *counts)
