"""Finds the fastText model that a recipe names: a path, an fsspec URL, or a name on the Hugging Face hub."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from webtext import storage
from webtext.documents import without_credentials
from webtext.errors import UsageError
from webtext.filters.fasttext_models import read_labels
from webtext.pipeline.engine.run import Run
from webtext.storage import InputFile

_SUFFIXES = (".bin", ".ftz")
_HUB_NAME = re.compile(r"(?P<repo>(?P<owner>\w[\w.-]*)/\w[\w.-]*)(?:/(?P<file>[^*?]+))?", re.ASCII)


def model_labels(run: Run, name: str, key: str) -> list[str]:
    """Return a model's labels, or raise UsageError if it is missing or no fastText classifier. For `check`."""
    file = locate_model(run, name, key)
    try:
        return read_labels(file)
    except ValueError as error:
        raise UsageError(f"{key}: {without_credentials(name)} {error}.") from None


def share_model(run: Run, name: str, key: str) -> str:
    """Return the name in `work/` by which tasks find a model, with `job.local_path`."""
    return run.share(locate_model(run, name, key).path)


def locate_model(run: Run, name: str, key: str) -> InputFile:
    """Return a model's file, and record it as an input. `key` names the setting in errors."""
    hub = _HUB_NAME.fullmatch(name)
    if hub and not hub["repo"].endswith(_SUFFIXES) and not storage.exists(storage.resolve(hub["repo"], run.folder)):
        name = hub_file(hub["repo"], hub["file"], key)
    files = {file.path: file for file in run.files([name], key)}
    return files[next(iter(files)) if len(files) == 1 else _only_model(files, name, key)]


def hub_file(repo: str, file: str | None, key: str) -> str:
    """A cached copy comes first, so that a rerun needs no network and sees the same model."""
    import huggingface_hub as hub
    from huggingface_hub import constants, errors

    name = f"{repo}/{file}" if file else repo
    try:
        if file is None:
            snapshots = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}", "snapshots")
            cached = {"/".join(path.relative_to(snapshots).parts[1:]) for path in snapshots.rglob("*")}
            known = [path for path in cached if path.endswith(_SUFFIXES)]
            file = _only_model(known or hub.list_repo_files(repo), repo, key)
        with suppress(errors.LocalEntryNotFoundError):
            return hub.hf_hub_download(repo, file, local_files_only=True)
        return hub.hf_hub_download(repo, file)
    except (OSError, errors.HTTPError, errors.HFValidationError) as error:  # type: ignore[attr-defined]
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(f"{key}: {name} is no file here, and the Hugging Face hub did not give it: {cause}") from error


def _only_model(paths: Iterable[str], place: str, key: str) -> str:
    models = sorted(path for path in paths if path.endswith(_SUFFIXES))
    if len(models) == 1:
        return models[0]
    found = f"several models. Name one of: {', '.join(models[:10])}" if models else "no .bin or .ftz file"
    raise UsageError(f"{key}: {without_credentials(place)} holds {found}.")
