"""The commands that read a finished corpus: inspect, why, trace, sample and verify."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from webtext.terminal import inert

if TYPE_CHECKING:
    from webtext.corpus import Corpus

_SHOWN_FATES = 20
_SHOWN_CHARACTERS = 1000

_Answer = tuple[object, str, bool]  # for --json, as text, and whether all is well


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    def add(name: str, ask: Callable[["Corpus", argparse.Namespace], _Answer], summary: str) -> argparse.ArgumentParser:
        parser = commands.add_parser(name, help=summary, description=f"{name}: {summary}.", allow_abbrev=False)
        parser.add_argument("corpus", metavar="CORPUS", help="its folder or URL")
        parser.add_argument("--json", action="store_true", help="print JSON")
        parser.set_defaults(command=partial(_answer, ask))
        return parser

    add("inspect", _inspect, "show a corpus's mixture, funnel, benchmark overlap and shards")

    why = add("why", _why, "tell what became of a page")
    why.add_argument("query", metavar="URL_OR_ID")

    trace = add("trace", _trace, "tell which document a token came from")
    trace.add_argument("shard", metavar="SHARD", help="its path, its file name, or its number in the manifest")
    trace.add_argument("offset", metavar="OFFSET", type=int, help="in tokens, from 0")

    sample = add("sample", _sample, "show random documents, kept or dropped")
    sample.add_argument("-n", "--count", metavar="N", type=int, default=5, help="default: %(default)s")
    sample.add_argument("--reason", help="show documents that were dropped for this reason; `inspect` lists them")
    sample.add_argument("--source", metavar="NAME", help="draw from one source only")
    sample.add_argument("--seed", metavar="N", type=int, default=0, help="default: %(default)s")
    sample.add_argument("--full", action="store_true", help=f"go on after {_SHOWN_CHARACTERS:,} characters")

    add("verify", _verify, "check checksums, headers, token ranges and counts")


def _answer(ask: Callable[["Corpus", argparse.Namespace], _Answer], options: argparse.Namespace) -> int:
    import msgspec

    from webtext.corpus import Corpus

    value, text, well = ask(Corpus(options.corpus), options)
    # JSON that is all ASCII is as harmless in a terminal as the text.
    print(json.dumps(msgspec.to_builtins(value), indent=2) if options.json else inert(text))
    return 0 if well else 1


def _inspect(corpus: "Corpus", options: argparse.Namespace) -> _Answer:
    from webtext.manifests.summary import describe

    return corpus.inspect(), describe(corpus.manifest, corpus.path), True


def _why(corpus: "Corpus", options: argparse.Namespace) -> _Answer:
    from webtext.manifests.answers import describe_fate

    fates = corpus.why(options.query)
    texts = [describe_fate(fate) for fate in fates[:_SHOWN_FATES]]
    if len(fates) > _SHOWN_FATES:
        texts.append(f"There are {len(fates) - _SHOWN_FATES:,} more, which --json lists.")
    absent = "Nothing with this URL or id was read for this corpus. `webtext inspect` counts what was passed over."
    return fates, "\n\n".join(texts) or absent, bool(fates)


def _trace(corpus: "Corpus", options: argparse.Namespace) -> _Answer:
    from webtext.manifests.answers import describe_origin

    origin = corpus.trace(options.shard, options.offset)
    return origin, describe_origin(origin), True


def _sample(corpus: "Corpus", options: argparse.Namespace) -> _Answer:
    from webtext.manifests.answers import describe_record

    records = corpus.sample(options.count, reason=options.reason, source=options.source, seed=options.seed)
    texts = [describe_record(record, None if options.full else _SHOWN_CHARACTERS) for record in records]
    return records, "\n\n".join(texts) or "No document was kept.", True


def _verify(corpus: "Corpus", options: argparse.Namespace) -> _Answer:
    problems, files = corpus.verify(), len(corpus.manifest.checksums())
    text = "\n".join(f"{each.path}: {each.problem}" for each in problems) or f"All {files:,} files are sound."
    return {"ok": not problems, "files": files, "problems": problems}, text, not problems
