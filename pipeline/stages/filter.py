"""The Filter stage: applies each source's filters, and writes the final text of the documents that pass."""

from contextlib import ExitStack
from functools import partial

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from webtext.documents import is_id
from webtext.errors import UsageError, suggest
from webtext.filters import chain, language, words
from webtext.filters.blocklist import Blocklist
from webtext.filters.custom import UserFilter
from webtext.filters.settings import Filters
from webtext.pipeline.engine.parts import Part, add_documents, add_dropped, read_documents
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Job
from webtext.pipeline.stages import blocklists
from webtext.pipeline.stages.models import model_labels, share_model
from webtext.pipeline.stages.user_code import UserCode, check_function, load_function, share_function

_MODULES = """blocklist c4 chain custom fasttext_models fineweb gopher hosts language lines opt_out personal_data
    rejections repetition strings wikipedia"""
STAGE = Stage(
    "filter",
    ("pipeline/stages/filter.py", *words.CODE, *(f"filters/{module}.py" for module in _MODULES.split())),
    ("pycld2", "fasttext-community"),
)

_WEB_KINDS = ("crawl", "reddit", "urls")


class Plan(msgspec.Struct, frozen=True):
    """All that decides a source's outcome. Files, the language model among them, go by their names in `work/`."""

    filters: Filters
    languages: tuple[str, ...]
    blocklist: str | None
    user_code: tuple[UserCode, ...]
    skip: tuple[str, ...]


def check(run: Run) -> None:
    blocklists.check(run)
    detectors = {}
    for name, source in run.recipe.sources.items():
        if source.filters.language:
            detectors[source.filters.language.model] = f"sources.{name}.filters.language.model"
        for custom in source.filters.custom:
            check_function(run, custom, f"sources.{name}.filters.custom")
    for model, key in (detectors or {None: ""}).items():
        _check_languages(run.recipe.language, model_labels(run, model, key) if model else None)


def _check_languages(wanted: tuple[str, ...], labels: list[str] | None) -> None:
    names = language.cld2_codes()
    known = sorted(set(labels or names.values()))
    for code in wanted:
        if code.lower() == language.ANY:
            if len(wanted) > 1:
                raise UsageError("language: write either `any` or a list of codes, not both.")
        elif (code.lower() if labels else language.standard_code(code)) not in map(str.lower, known):
            meant = names.get(code.lower(), code.replace("_", "-").partition("-")[0].lower())
            hint = f"Write {meant!r}." if meant in known else suggest(code, known)
            raise UsageError(f"language: {'the model' if labels else 'CLD2'} knows no code {code!r}. {hint}")


def filter_documents(run: Run, parts: list[Part]) -> list[Part]:
    plans = {name: filter_plan(run, name) for name in dict.fromkeys(part.source for part in parts)}
    tasks = [task(filter_part, part, plans[part.source]) for part in parts]
    warm_up = partial(chain.warm_up, any(plan.filters.has_heuristics for plan in plans.values()))
    return run.execute(STAGE, tasks, [part.rows for part in parts], warm_up=warm_up)


def filter_plan(run: Run, name: str) -> Plan:
    source, key = run.recipe.sources[name], f"sources.{name}.filters"
    filters = source.filters
    if filters.language and filters.language.model:
        model = share_model(run, filters.language.model, f"{key}.language.model")
        filters = replace(filters, language=replace(filters.language, model=model))
    return Plan(
        filters,
        run.recipe.language if filters.language or filters.has_heuristics else (),
        blocklists.prepare(run) if source.kind in _WEB_KINDS else None,
        tuple(share_function(run, custom, f"{key}.custom") for custom in filters.custom),
        tuple(entry for entry in run.recipe.skip if filters.custom and is_id(entry)),
    )


def filter_part(job: Job, part: Part, plan: Plan) -> Part:
    kept, dropped = filter_table(job, read_documents(job, part), part.source, plan)
    emptied = Part(part.source, read=part.read, dropped=part.dropped, notes=part.notes)
    return add_dropped(job, add_documents(job, emptied, kept), dropped)


def filter_table(job: Job, documents: pa.Table, source: str, plan: Plan) -> tuple[pa.Table, pa.Table]:
    filters = plan.filters
    if filters.language and filters.language.model:
        filters = replace(filters, language=replace(filters.language, model=job.local_path(filters.language.model)))
    blocklist = Blocklist(job.local_path(plan.blocklist)) if plan.blocklist else None
    with ExitStack() as stack:
        user_filters = [
            UserFilter(
                code.function,
                stack.enter_context(load_function(job, code)),
                source,
                plan.skip,
                partial(job.progress, 0),
            )
            for code in plan.user_code
        ]
        return chain.apply_filters(documents, filters, plan.languages, blocklist, user_filters, job.progress)
