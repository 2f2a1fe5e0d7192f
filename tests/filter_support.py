"""Runs the filter chain on a few texts."""

from webtext.documents import DOCUMENTS, table_of
from webtext.filters.chain import apply_filters
from webtext.pipeline.recipe_file import make_recipe


def documents_of(texts, **columns):
    return table_of(DOCUMENTS, id=[row.to_bytes(16) for row in range(len(texts))], text=texts, **columns)


def outcomes(texts, filters, language="en", **columns):
    """Return each text's row, kept or dropped. `filters` is written as in a recipe, and None means the web's."""
    recipe = make_recipe({"language": language, "sources": {"s": {"kind": "crawl", "paths": "x", "filters": filters}}})
    kept, dropped = apply_filters(documents_of(texts, **columns), recipe.sources["s"].filters, recipe.language)
    rows = [row | {"reason": None} for row in kept.to_pylist()] + dropped.to_pylist()
    assert len(rows) == len(texts)
    return sorted(rows, key=lambda row: row["id"])


def reasons(texts, filters, language="en", **columns):
    return [row["reason"] for row in outcomes(texts, filters, language, **columns)]
