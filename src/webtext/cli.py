"""The `webtext` command. Each subcommand imports what it needs, so that the quick ones stay quick."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence

import webtext
from webtext.errors import UsageError, WebtextError
from webtext.terminal import inert


def _parser() -> argparse.ArgumentParser:
    from webtext import cli_building, cli_reading

    parser = argparse.ArgumentParser(prog="webtext", description=webtext.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"webtext {webtext.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    cli_building.add_commands(commands)
    cli_reading.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    # NumPy's idle threads would burn a tenth of a second on each core, and nothing here multiplies large matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # at the default of 700, collecting takes a fifth of the time spent on imports
    parser = _parser()
    options, others = parser.parse_known_args(arguments)
    if others and "others" not in options:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    options.others = others
    try:
        status: int | None = options.command(options)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # whoever was reading, such as `head`, is done
        return 128 + signal.SIGPIPE
    except (WebtextError, OSError) as error:
        print(inert(f"webtext: {error}"), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("webtext: stopped. The same command goes on from here.", file=sys.stderr)
        return 128 + signal.SIGINT
    finally:
        gc.freeze()  # spares a last collection on the way out
    return status or 0
