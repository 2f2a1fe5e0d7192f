"""The commands that make or change a corpus: demo, run, init and clean."""

import argparse
import json
from pathlib import Path
from typing import Any

import webtext
from webtext.errors import UsageError
from webtext.terminal import inert

_PACKAGE = Path(__file__).parent
_PRESETS = ("gpt1", "gpt2", "gpt3", "fineweb")


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    demo = commands.add_parser("demo", help="write a small sample and its recipe, and build it")
    demo.add_argument("folder", metavar="DIR", nargs="?", default="webtext-demo", help="default: %(default)s")
    demo.set_defaults(command=_demo)

    run = commands.add_parser(
        "run",
        help="build a corpus",
        usage="webtext run RECIPE.yaml [options]\n       webtext run INPUT... -o DIR [options]",
        description="Builds a corpus from a recipe, or from crawl or document files with default settings. "
        "The same command resumes after a stop. Beam's own options are passed on.",
        allow_abbrev=False,
    )
    flags = [
        run.add_argument("-o", "--output", metavar="DIR", help="the corpus's folder or URL"),
        run.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="such as shards.tokens=10B"),
        run.add_argument("--workers", metavar="N", type=int, help="local processes (default: all cores)"),
        run.add_argument(
            "--runner", metavar="NAME", default="DirectRunner", help="a Beam runner (default: %(default)s)"
        ),
        run.add_argument("--dry-run", action="store_true", help="show the plan and what is cached, and write nothing"),
        run.add_argument("--strict", action="store_true", help="fail on damaged input"),
        run.add_argument("--retry-failed", action="store_true", help="fetch again the links whose failure may pass"),
        run.add_argument(
            "--patience", metavar="SECONDS", type=float, default=600, help="of a task without progress (default: 600)"
        ),
    ]
    run.set_defaults(command=_run, others=[], flags=[flag.option_strings[-1] for flag in flags])

    init = commands.add_parser("init", help="print a commented recipe")
    init.add_argument("preset", choices=_PRESETS)
    init.set_defaults(command=_init)

    clean = commands.add_parser("clean", help="free the stage results that the current recipe no longer uses")
    clean.add_argument("corpus", metavar="CORPUS")
    clean.add_argument("--json", action="store_true")
    clean.set_defaults(command=_clean)


def _run(options: argparse.Namespace) -> None:
    from webtext.pipeline import build

    beam_options, paths = list[str](), options.others
    if any(argument.startswith("-") for argument in paths):
        from webtext.pipeline.engine.beam_options import split_beam_options

        beam_options, paths = split_beam_options(paths, options.flags)
    recipe = _recipe_of(paths, options.output)
    if options.dry_run:
        print(inert(build.dry_run(recipe, options.output, options.set, options.runner, options.retry_failed)))
        return
    _show(
        build.run(
            recipe,
            output=options.output,
            overrides=options.set,
            workers=options.workers,
            runner=options.runner,
            beam_options=beam_options,
            strict=options.strict,
            retry_failed=options.retry_failed,
            patience=options.patience,
        )
    )


def _recipe_of(paths: list[str], output: str | None) -> str | dict[str, Any]:
    from webtext.pipeline.recipe_guess import recipe_for_files

    if not paths:
        raise UsageError(
            "name a recipe, as in `webtext run recipe.yaml`, or files, as in `webtext run warcs -o corpus`"
        )
    if any(path.lower().endswith((".yaml", ".yml")) for path in paths):
        if len(paths) > 1:
            raise UsageError(f"give one recipe and nothing else, not: {' '.join(paths)}")
        return paths[0]
    if output is None:
        raise UsageError(f"{paths[0]} is not a .yaml recipe. To read it as input, name a corpus folder with -o DIR.")
    return recipe_for_files(paths, output)


def _demo(options: argparse.Namespace) -> None:
    from webtext.demo import write_demo
    from webtext.pipeline import build

    _show(build.run(write_demo(Path(options.folder))))


def _show(corpus: "webtext.Corpus") -> None:
    from webtext.manifests.summary import describe

    print(describe(corpus.manifest, troubles=False))


def _init(options: argparse.Namespace) -> None:
    print((_PACKAGE / "presets" / f"{options.preset}.yaml").read_text("utf-8"), end="")


def _clean(options: argparse.Namespace) -> None:
    from webtext.pipeline.cleaning import clean

    files, size = clean(options.corpus)
    print(json.dumps({"files": files, "bytes": size}) if options.json else f"Freed {size:,} bytes in {files:,} files.")
