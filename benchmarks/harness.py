"""What the benchmarks share: where the data is, and how a command's cost is measured. Linux only."""

import compileall
import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("WEBTEXT_DATA", ROOT.parent / "shared" / "data"))
TOOLS = DATA.parent / "tools"
WEBTEXT = Path(sys.executable).with_name("webtext")


@dataclass(frozen=True)
class Cost:
    cpu_s: float  # of the command and all its descendants
    wall_s: float
    peak_mb: int  # of its largest process
    output: str

    def figures(self) -> dict[str, float]:
        return {"cpu_s": round(self.cpu_s, 2), "wall_s": round(self.wall_s, 2), "peak_mb": self.peak_mb}


def measure(command: Sequence[str | Path]) -> Cost:
    return Cost(*json.loads(subprocess.check_output([sys.executable, ROOT / "benchmarks/measure.py", *command])))


def peer_command(script: Path) -> list[str | Path]:
    """Install a script's inline dependencies in an environment of its own, and return the command that runs it."""
    environment = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    subprocess.run(["uv", "sync", "--quiet", "--compile-bytecode", "--script", script], check=True, env=environment)
    python = subprocess.check_output(["uv", "python", "find", "--script", script], text=True, env=environment)
    return [python.strip(), script]


def report(figures: object) -> None:
    print(json.dumps(figures, indent=2))


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="webtext-benchmark-") as folder:
        yield Path(folder)


def warm_caches(folder: Path) -> None:
    """Compile the kernels and the bytecode and fetch the vocabulary, as a first run does once."""
    compileall.compile_dir(ROOT / "src/webtext", quiet=1)
    for name in ("pipeline", "filters", "tokenize", "manifests"):
        compileall.compile_dir(ROOT / name, quiet=1)
    subprocess.run([WEBTEXT, "demo", folder / "warm-up"], check=True, capture_output=True)


def build(corpus: Path, *options: str, **recipe: object) -> dict[str, float]:
    """Build a corpus through the command line, and return what it cost and what it kept."""
    path = corpus.with_suffix(".yaml")
    path.write_text(json.dumps(recipe | {"output": corpus}, default=str))
    cost = measure([WEBTEXT, "run", path, *options])
    sources = json.loads((corpus / "manifest.json").read_text())["sources"].values()
    return cost.figures() | {name: sum(source[name] for source in sources) for name in ("read", "documents", "tokens")}


def write_texts(path: Path, texts: Iterable[str]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.writelines(
            json.dumps({"text": text, "url": f"https://a.example/{n}"}) + "\n" for n, text in enumerate(texts)
        )
    return path


def real_texts(*patterns: str) -> list[str]:
    """Return the texts of compressed JSON Lines files in the data folder."""
    paths = [path for pattern in patterns for path in sorted(DATA.glob(pattern))]
    return [json.loads(line)["text"] for path in paths for line in gzip.decompress(path.read_bytes()).splitlines()]


def make_warcs(folder: Path, files: int = 4) -> Path:
    pages = sorted(DATA.glob("pages/*.parquet"))
    subprocess.run([sys.executable, TOOLS / "make_warcs.py", folder, str(files), *pages], check=True, stdout=sys.stderr)
    return folder
