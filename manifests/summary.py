"""What `inspect` tells about a corpus. It needs the manifest alone, and no slow import."""

import json
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from webtext.manifests.schema import Damage, Manifest
from webtext.terminal import inert

TOKENS_PER_PARAMETER = 20  # Hoffmann et al. 2022
_LISTED = 10  # shards of a split, and damaged records

Rows = list[Sequence[str]]  # a heading first


def split_tokens(manifest: Manifest, split: str) -> int:
    return sum(shard.tokens for shard in manifest.shards if shard.split == split)


def real_shares(manifest: Manifest) -> dict[str, float]:
    """Return each source's share of the tokens that the training shards hold."""
    tokens = Counter[str]()
    for shard in manifest.shards:
        tokens.update(shard.source_tokens if shard.split == "train" else {})
    total = max(tokens.total(), 1)
    return {name: tokens[name] / total for name in manifest.sources}


def compute_optimal(manifest: Manifest) -> tuple[int, int]:
    """Return the size of the model that this corpus trains best for its cost, and that cost in FLOPs: 6ND."""
    tokens = split_tokens(manifest, "train")
    parameters = tokens // TOKENS_PER_PARAMETER
    return parameters, 6 * parameters * tokens


def blend(manifest: Manifest, corpus: str) -> str | None:
    """Return the setting that gives this mixture to a trainer that blends by itself, if the format has one."""
    total, shares = split_tokens(manifest, "train"), Counter[str]()
    for shard in manifest.shards:
        if shard.split == "train":
            dataset = shard.path.rpartition("." if manifest.shard_format == "megatron" else "/")[0]
            shares[f"{corpus}/{dataset}"] += shard.tokens
    weights = [float(f"{tokens / total:.9g}") for tokens in shares.values()]
    if manifest.shard_format == "megatron":
        return shlex.join(["--data-path", *(str(word) for pair in zip(weights, shares, strict=True) for word in pair)])
    if manifest.shard_format == "datatrove":
        return json.dumps({"dataset_folder": list(shares), "dataset_weights": weights}, ensure_ascii=False)
    return None


def inspection(manifest: Manifest, corpus: str) -> dict[str, Any]:
    """Return the manifest's fields and the figures that follow from them."""
    parameters, flops = compute_optimal(manifest)
    fields: dict[str, Any] = msgspec.to_builtins(manifest)
    return fields | {
        "train_tokens": split_tokens(manifest, "train"),
        "validation_tokens": split_tokens(manifest, "val"),
        "compute_optimal_parameters": parameters,
        "training_flops": flops,
        "blend": blend(manifest, corpus),
    }


def brief(count: float) -> str:
    """Spell a count as a recipe would: 950, 12.3k, 300B."""
    rounded = float(f"{count:.3g}")
    size, suffix = next(
        (unit for unit in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")) if rounded >= unit[0]), (1, "")
    )
    return f"{rounded / size:g}{suffix}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(part: float, whole: float = 1) -> str:
    share = part / whole if whole else 0
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def mixture_rows(manifest: Manifest) -> Rows:
    real = real_shares(manifest)
    rows: Rows = [("source", "documents", "tokens", "weight", "real share", "train tokens", "epochs", "unused")]
    for name, each in manifest.sources.items():
        held = f"{each.documents:,}", f"{each.tokens:,}"
        drawn = f"{each.train_tokens:,}", f"{each.epochs:.2f}", f"{each.unused_tokens:,}"
        rows.append((name, *held, percent(each.weight), percent(real[name]), *drawn))
    return rows


def benchmark_rows(manifest: Manifest) -> Rows:
    rows: Rows = [("benchmark", "examples", "too short", "dirty before", "dirty after", "8-gram overlap")]
    for name, each in manifest.benchmarks.items():
        counts = each.examples, each.too_short, each.dirty_before, each.dirty_after
        rows.append((name, *(f"{count:,}" for count in counts), f"{each.overlap_8gram:.2%}"))
    return rows


def list_damage(damaged: list[Damage]) -> str:
    lines = [f"  {damage.path} at byte {damage.offset:,}: {damage.problem}" for damage in damaged[:_LISTED]]
    return "\n".join(lines + ([f"  and {len(damaged) - _LISTED:,} more"] if len(damaged) > _LISTED else []))


def describe(manifest: Manifest, corpus: str = "CORPUS", *, troubles: bool = True) -> str:
    """Return the text of `inspect`, safe to print. `troubles` are damage and warnings, which a run shows itself."""
    sections = [
        _headline(manifest),
        ["Mixture", *_aligned(mixture_rows(manifest))],
        ["Funnel", *_aligned(list(_funnel(manifest)))],
        ["Benchmark overlap", *_aligned(benchmark_rows(manifest))] if manifest.benchmarks else [],
        [f"Shards ({manifest.shard_format}, {8 * manifest.token_bytes}-bit)", *_aligned(list(_shards(manifest)))],
    ]
    if manifest.recipe["shards"]["per_source"] and (setting := blend(manifest, corpus)):
        sections.append(["Blend", f"  {setting}"])
    if troubles and manifest.damaged:
        sections.append(["Damaged input", list_damage(manifest.damaged)])
    if troubles and manifest.warnings:
        sections.append(["Warnings", *(f"  {warning}" for warning in manifest.warnings)])
    return inert("\n\n".join("\n".join(lines) for lines in sections if lines))


def _headline(manifest: Manifest) -> list[str]:
    documents, tokenizer = sum(each.documents for each in manifest.sources.values()), manifest.tokenizer
    parameters, flops = compute_optimal(manifest)
    return [
        f"{split_tokens(manifest, 'train'):,} training tokens and {split_tokens(manifest, 'val'):,} for validation, "
        f"from {counted(documents, 'document')}",
        f"Tokenizer: {tokenizer.name}, {tokenizer.vocab_size:,} ids, end of text {tokenizer.end_of_text}",
        f"Compute-optimal model: {brief(parameters)} parameters at {TOKENS_PER_PARAMETER} tokens each, "
        f"{flops:.2e} FLOPs to train (6ND)",
    ]


def _funnel(manifest: Manifest) -> Iterator[Sequence[str]]:
    for name, account in manifest.sources.items():
        yield f"{name} ({account.kind}): read", f"{account.read:,}", ""
        for fate, count in [*account.dropped.items(), ("kept", account.documents)]:
            yield f"  {fate}", f"{count:,}", percent(count, account.read)
        if account.counts:
            yield (f"  counted: {', '.join(f'{kind} {count:,}' for kind, count in account.counts.items())}",)
        if account.quality and account.quality.auc is not None:
            yield (f"  quality classifier: held-out AUC {account.quality.auc:.3f}",)


def _shards(manifest: Manifest) -> Iterator[Sequence[str]]:
    for split in ("val", "train"):
        shards = [shard for shard in manifest.shards if shard.split == split]
        yield from ((shard.path, split, f"{shard.tokens:,}") for shard in shards[:_LISTED])
        if rest := shards[_LISTED:]:
            yield f"and {len(rest):,} more", split, f"{sum(shard.tokens for shard in rest):,}"


def _aligned(rows: Rows) -> Iterable[str]:
    """Set the first column flush left and the others flush right. A row of one cell runs across them."""
    widths = [max(map(len, column)) for column in zip(*(row for row in rows if len(row) > 1), strict=True)]
    for first, *others in rows:
        yield "  ".join(["", first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip()
