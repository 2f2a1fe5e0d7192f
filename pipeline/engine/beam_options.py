"""Tells Beam's own command-line options from mistakes."""

import argparse
from collections.abc import Iterable, Sequence
from contextlib import suppress

from webtext.errors import UsageError, suggest
from webtext.pipeline.engine.beam_import import beam


def split_beam_options(arguments: Sequence[str], own_flags: Iterable[str] = ()) -> tuple[list[str], list[str]]:
    """Return Beam's options with their values, and the arguments that are not flags. Any other flag is an error."""
    if any(argument.startswith("--dask") for argument in arguments):
        with suppress(ImportError, AttributeError):  # choosing the runner then says what to install
            import apache_beam.runners.dask.dask_runner  # noqa: F401
    parser = argparse.ArgumentParser(
        add_help=False, allow_abbrev=False, conflict_handler="resolve", exit_on_error=False
    )
    for group in beam.options.pipeline_options.PipelineOptions.__subclasses__():
        if group.__module__.startswith("apache_beam."):
            group._add_argparse_args(parser)
    try:
        _, others = parser.parse_known_args(arguments)
    except argparse.ArgumentError as error:
        raise UsageError(str(error)) from None
    for argument in others:
        if argument.startswith("-"):
            flag = argument.partition("=")[0]
            if flag.startswith("--dask"):
                raise UsageError(f"{flag} is unknown. Is it spelt right, and is webtext's `dask` extra installed?")
            raise UsageError(f"{flag} is neither webtext's flag nor Beam's. {suggest(flag, own_flags)}")
    options = list(arguments)
    for argument in others:
        options.remove(argument)
    return options, others
