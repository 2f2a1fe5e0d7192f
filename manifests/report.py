"""`report.html`: one page that needs no script and no network, and whose lists are all cut to a fixed length."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator, Sized
from itertools import islice
from pathlib import Path

from webtext.manifests import summary
from webtext.manifests.markup import Markup, bar, histogram, table, tag
from webtext.manifests.schema import Manifest, SourceAccount
from webtext.manifests.summary import brief, counted, percent
from webtext.manifests.survey import QUALITY_BINS, Sample, Survey

_MOST_SOURCES = 24
_MOST_REASONS = 60
_FUNNEL_REASONS = 8
_MOST_ROWS = 20
_MOST_LANGUAGES = 8


def render_report(manifest: Manifest, survey: Survey) -> str:
    style = Path(__file__).with_name("report.css").read_text("utf-8")
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{style_hash}'; img-src data:; base-uri 'none'; form-action 'none'"
    sections = {
        "Warnings": _warnings(manifest),
        "Mixture": _mixture(manifest),
        "Funnel": _funnels(manifest),
        "Documents": _documents(survey),
        "Domains": _domains(manifest, survey),
        "Duplicates": _duplicates(survey),
        "Benchmarks": _benchmarks(manifest),
        "Damage": _damage(manifest),
        "Dropped": _dropped(manifest, survey),
    }
    shown = {title: content for title, parts in sections.items() if (content := list(parts))}
    links = tag("nav", *(tag("a", title, href=f"#{title.lower()}") for title in shown))
    body = tag(
        "main",
        tag("header", tag("h1", "Corpus report"), links),
        _headline(manifest),
        *(tag("section", tag("h2", title), *content, id=title.lower()) for title, content in shown.items()),
        tag("footer", f"Built with webtext {manifest.webtext_version}. manifest.json has the recipe and every count."),
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"<title>Corpus report</title><style>{style}</style></head>\n<body>{body}</body></html>\n"
    )


def _note(text: str) -> Markup:
    return tag("p", text, kind="note")


def _rest(items: Sized, most: int, noun: str) -> Iterator[Markup]:
    if len(items) > most:
        yield _note(f"manifest.json lists {counted(len(items) - most, f'more {noun}')}.")


def _headline(manifest: Manifest) -> Markup:
    accounts, (parameters, flops) = manifest.sources.values(), summary.compute_optimal(manifest)
    kept, read = sum(each.documents for each in accounts), sum(each.read for each in accounts)
    train, validation = (summary.split_tokens(manifest, split) for split in ("train", "val"))
    figures = [
        (brief(train), "training tokens", f"and {brief(validation)} for validation"),
        (brief(kept), "documents kept", f"{percent(kept, read)} of {brief(read)} read"),
        (f"{len(manifest.shards):,}", "shards", f"{manifest.shard_format}, {manifest.tokenizer.vocab_size:,} ids"),
        (brief(parameters), "parameters, compute-optimal", f"{flops:.1e} FLOPs to train"),
    ]
    cards = (tag("div", tag("b", figure), tag("span", name), _note(note)) for figure, name, note in figures)
    return tag("div", *cards, kind="headline")


def _warnings(manifest: Manifest) -> Iterator[Markup]:
    yield from (tag("p", warning, kind="warning") for warning in manifest.warnings[:_MOST_ROWS])
    yield from _rest(manifest.warnings, _MOST_ROWS, "warning")


def _mixture(manifest: Manifest) -> Iterator[Markup]:
    real, (heading, *rows) = summary.real_shares(manifest), summary.mixture_rows(manifest)
    charted = [(name, bar((real[name], "kept")), *others) for name, *others in rows[:_MOST_SOURCES]]
    yield table((heading[0], "", *heading[1:]), charted, "figures charted")
    yield from _rest(rows, _MOST_SOURCES, "source")
    yield _note(
        "The weight is a source's target share of the training tokens. The real share is counted in the shards."
    )


def _funnels(manifest: Manifest) -> Iterator[Markup]:
    yield tag("div", *(_funnel(*item) for item in islice(manifest.sources.items(), _MOST_SOURCES)), kind="funnels")
    yield from _rest(manifest.sources, _MOST_SOURCES, "source")


def _funnel(name: str, account: SourceAccount) -> Markup:
    drops, read = list(account.dropped.items()), max(account.read, 1)
    if len(others := drops[_FUNNEL_REASONS - 1 :]) > 1:
        drops[_FUNNEL_REASONS - 1 :] = [(f"{len(others)} other reasons", sum(count for _, count in others))]

    def row(label: str, count: int, start: int, kind: str) -> tuple[str, ...]:
        return label, bar((start / read, "gap"), (count / read, kind)), f"{count:,}", percent(count, read)

    rows, left = [row("read", account.read, 0, "read")], account.read
    for reason, count in drops:
        rows.append(row(reason, count, left := left - count, "dropped"))
    rows.append(row("kept", account.documents, 0, "kept"))
    notes = [", ".join(f"{kind} {count:,}" for kind, count in account.counts.items())]
    if account.quality and account.quality.auc is not None:
        notes.append(f"Quality classifier: held-out AUC {account.quality.auc:.3f}")
    title = tag("h3", name, tag("small", account.kind) if account.kind != name else "")
    return tag("article", title, table((), rows, "figures charted"), *map(_note, filter(None, notes)))


def _documents(survey: Survey) -> Iterator[Markup]:
    cards = {"Length in tokens": _lengths(survey), "Language": _languages(survey), "Quality": _quality(survey)}
    yield tag("div", *(tag("article", tag("h3", title), *parts) for title, parts in cards.items()), kind="cards")


def _lengths(survey: Survey) -> Iterator[Markup]:
    powers, bins = range(min(survey.lengths), max(survey.lengths) + 1), []
    for number, power in enumerate(powers):
        count, label = survey.lengths.get(power, 0), f"{2**power}" if power < 10 else f"{2 ** (power - 10)}k"
        tooltip = f"{2**power:,} to {2 ** (power + 1) - 1:,} tokens: {counted(count, 'document')}"
        bins.append(("" if number % (1 + len(powers) // 9) else label, tooltip, [(count, "kept")]))
    yield histogram(bins)


def _languages(survey: Survey) -> Iterator[Markup]:
    documents = sum(survey.lengths.values())
    languages = sorted(survey.languages.items(), key=lambda item: (-item[1], item[0]))
    others = sum(count for _, count in languages[_MOST_LANGUAGES:])
    unchecked = documents - sum(survey.languages.values())
    rows = [
        (name, bar((count / documents, "kept")), f"{count:,}")
        for name, count in [*languages[:_MOST_LANGUAGES], ("others", others), ("not checked", unchecked)]
        if count
    ]
    yield table((), rows, "figures charted")


def _quality(survey: Survey) -> Iterator[Markup]:
    if not survey.kept_quality and not survey.dropped_quality:
        yield _note("No source has a quality classifier.")
        return
    bins = []
    for number in range(QUALITY_BINS):
        kept, dropped = survey.kept_quality.get(number, 0), survey.dropped_quality.get(number, 0)
        low, high = number / QUALITY_BINS, (number + 1) / QUALITY_BINS
        tooltip = f"{low:.2f} to {high:.2f}: {kept:,} kept, {dropped:,} dropped"
        bins.append(("" if number % 4 else f"{low:g}", tooltip, [(kept, "kept"), (dropped, "dropped")]))
    yield histogram(bins)
    yield tag("p", tag("span", "kept", kind="kept"), tag("span", "dropped", kind="dropped"), kind="legend")


def _domains(manifest: Manifest, survey: Survey) -> Iterator[Markup]:
    if not survey.domains:
        yield _note("No kept document has a web address.")
        return
    tokens, largest = sum(each.tokens for each in manifest.sources.values()), survey.domains[0].tokens
    rows = [
        (key, bar((own / largest, "kept")), f"{documents:,}", f"{own:,}", percent(own, tokens))
        for key, documents, own in ((each.key, each.documents, each.tokens) for each in survey.domains)
    ]
    yield table(("host", "", "documents", "tokens", "of kept tokens"), rows, "figures charted")


def _duplicates(survey: Survey) -> Iterator[Markup]:
    if not survey.clusters:
        yield _note("No document was dropped as a duplicate.")
        return
    rows = [
        (
            f"{each.documents:,}",
            tag("code", each.key),
            tag("div", _address(each.url), _excerpt(each.excerpt)),
        )
        for each in survey.clusters
    ]
    yield table(("copies dropped", "id of the kept copy", "one of the copies"), rows, "clusters")
    yield _note("These are the largest clusters. “webtext why CORPUS ID” finds the kept copy.")


def _benchmarks(manifest: Manifest) -> Iterator[Markup]:
    heading, *rows = summary.benchmark_rows(manifest)
    if not rows:
        yield _note("The recipe names no benchmarks, so the corpus was not checked for any.")
        return
    yield table(heading, rows[:_MOST_REASONS])
    yield from _rest(rows, _MOST_REASONS, "benchmark")
    yield _note("An example is dirty if the corpus holds a passage of it, before or after the matches were cut out.")


def _damage(manifest: Manifest) -> Iterator[Markup]:
    rows = [(_address(each.path), f"{each.offset:,}", each.problem) for each in manifest.damaged[:_MOST_ROWS]]
    yield table(("file", "byte", "problem"), rows, "damage") if rows else _note("No input was damaged.")
    yield from _rest(manifest.damaged, _MOST_ROWS, "damaged record")


def _dropped(manifest: Manifest, survey: Survey) -> Iterator[Markup]:
    drops = Counter[str]()
    for account in manifest.sources.values():
        drops.update(account.dropped)
    yield _note("“webtext sample CORPUS --reason REASON” shows more." if drops else "Nothing was dropped.")
    for number, (reason, count) in enumerate(drops.most_common(_MOST_REASONS)):
        title = tag("summary", tag("b", reason), tag("small", counted(count, "document")))
        samples = tag("div", *map(_sample, survey.samples[reason]), kind="samples")
        yield tag("details", title, samples, open="") if number < 3 else tag("details", title, samples)
    yield from _rest(drops, _MOST_REASONS, "reason")


def _sample(sample: Sample) -> Markup:
    origin = tag("p", f"{sample.source} · ", tag("code", sample.id), kind="note")
    return tag(
        "div", tag("p", sample.detail or "", kind="detail"), _address(sample.url), _excerpt(sample.excerpt), origin
    )


def _address(url: str | None) -> str:
    """Addresses are never links: they lead to strangers' pages, or are not web addresses at all."""
    return tag("p", url, kind="address", dir="ltr") if url else ""


def _excerpt(text: str | None) -> str:
    return tag("blockquote", text, dir="auto") if text else ""
