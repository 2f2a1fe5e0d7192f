"""Builds a recipe's corpus with two Beam steps of our own between filtering and deduplication.

Usage: python own_beam_step.py RECIPE.yaml [Beam's options]
"""

import re
import sys

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from webtext.pipeline import transforms


def is_not_about_gambling(document: dict) -> bool:
    return not re.search(r"\b(casino|roulette)\b", document["text"], re.IGNORECASE)


def straighten_quotes(document: dict) -> dict:
    # Beam's elements must not be changed in place, and `origin` must be passed on.
    return document | {"text": document["text"].translate(str.maketrans("“”‘’", "\"\"''"))}


def main(recipe: str, *beam_options: str) -> None:
    # FnApiRunner is the direct runner without its download of Prism. A later --runner wins.
    with beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner", *beam_options])) as pipeline:
        parts = pipeline | transforms.Extract(recipe) | transforms.Filter(recipe)
        _ = (
            parts
            | transforms.ToDocuments(recipe)
            | beam.Filter(is_not_about_gambling)
            | beam.Map(straighten_quotes)
            | transforms.ToParts(recipe, replacing=parts)
            | transforms.Classify(recipe)
            | transforms.Deduplicate(recipe)
            | transforms.Decontaminate(recipe)
            | transforms.Tokenize(recipe)
            | transforms.Mix(recipe)
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
