"""The driver's memory for each part of a corpus, measured with tiny parts of one document each."""

import shutil
import tracemalloc
from pathlib import Path
from unittest import mock

import scale

import webtext

from harness import report, scratch


def peak_bytes(folder: Path, parts: int) -> int:
    (folder / "input").mkdir()
    for number, text in enumerate(scale.documents(parts)):
        (folder / f"input/{number}.txt").write_text(text)
    recipe = {"sources": {"a": {"kind": "documents", "paths": folder / "input"}}, "output": folder / "corpus"}
    with (
        mock.patch("webtext.pipeline.sources.slices.MAX_UNGROUPED_FILES", parts),
        mock.patch("webtext.pipeline.engine.parts.PART_ROWS", 1),
    ):
        tracemalloc.start()
        webtext.run(recipe, quiet=True)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    for name in ("input", "corpus"):
        shutil.rmtree(folder / name)
    return peak


def main() -> None:
    with scratch() as folder:
        peak_bytes(folder, 2)  # imports
        few, many = peak_bytes(folder, 400), peak_bytes(folder, 1600)
    report({"kb_a_part": round((many - few) / 1200 / 1000, 1)})


if __name__ == "__main__":
    main()
