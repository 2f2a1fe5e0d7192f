"""Trains the `fast` extractor and writes its model into the package.

    python -m webtext.pipeline.extract.training wcxb.parquet news.parquet multilingual.parquet

The shipped model learned from three public sets:

- the Web Content Extraction Benchmark's development set (Murrough Foley, CC BY 4.0)
- the parser test pages of Fundus (the Fundus contributors, MIT)
- half of trafilatura's evaluation set (the trafilatura contributors, Apache 2.0)
"""

import argparse
from pathlib import Path

from webtext.pipeline.extract.fast import MODEL_PATH
from webtext.pipeline.extract.training.examples import examples_of, read_rows
from webtext.pipeline.extract.training.fit import fit

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", nargs="+", type=Path, help="Parquet files of labelled pages")
    parser.add_argument("--output", type=Path, default=MODEL_PATH)
    arguments = parser.parse_args()
    rows = (row for path in arguments.pages for row in read_rows(path))
    fit([example for row in rows for example in examples_of(row)]).save(arguments.output)
