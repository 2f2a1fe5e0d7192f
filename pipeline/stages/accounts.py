"""Adds up what became of each source, and points out what a user would want to know."""

from collections import Counter
from collections.abc import Iterable, Mapping

import msgspec

from webtext import storage
from webtext.errors import WebtextError
from webtext.manifests.schema import Findings, SourceAccount
from webtext.manifests.summary import list_damage
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.run import Run
from webtext.pipeline.stages.split import Holdout
from webtext.pipeline.stages.tokens import Tokenized
from webtext.tokenize.mixture import normalise, plan_mixture

_NEARLY_NOTHING = 0.1  # of a source's documents
_ONE_WINDOW = 2049  # GPT-3's context and its last target


def gather_findings(run: Run, parts: Iterable[Part]) -> Findings:
    findings = Findings()
    findings.add(run.findings)
    for note in storage.read_many(run.work.location(name) for part in parts for name in part.notes):
        findings.add(msgspec.json.decode(note, type=Findings))
    findings.damaged = sorted(set(findings.damaged))
    return findings


def refuse_damage(run: Run, parts: Iterable[Part]) -> None:
    if damaged := gather_findings(run, parts).damaged:
        raise WebtextError(f"--strict allows no damage, and there is some:\n{list_damage(damaged)}")


def open_accounts(
    run: Run,
    parts: Iterable[tuple[Part, Tokenized, dict[str, int]]],
    holdouts: Mapping[str, Holdout],
    findings: Findings,
) -> dict[str, SourceAccount]:
    """Return each source's account with its part in the mixture, given each part's tokens and its drops by reason."""
    totals = {name: Counter[str]() for name in run.recipe.sources}
    drops = {name: Counter[str]() for name in run.recipe.sources}
    for part, tokenized, dropped in parts:
        if part.read != tokenized.documents + sum(dropped.values()):
            raise AssertionError(f"the documents of {part} are not all accounted for")
        totals[part.source].update(read=part.read, documents=tokenized.documents, tokens=tokenized.tokens)
        drops[part.source].update(dropped)
    accounts = {
        name: SourceAccount(
            kind=source.kind,
            **{field: totals[name][field] for field in ("read", "documents", "tokens")},
            dropped=dict(sorted(drops[name].items(), key=lambda item: (-item[1], item[0]))),
            validation_documents=holdouts[name].documents,
            validation_tokens=holdouts[name].tokens,
            counts=dict(sorted(findings.counts.get(name, {}).items())),
            quality=findings.quality.get(name),
        )
        for name, source in run.recipe.sources.items()
    }
    _allot(run, accounts, findings)
    findings.warnings += _remarks(accounts)
    return accounts


def _allot(run: Run, accounts: dict[str, SourceAccount], findings: Findings) -> None:
    available = {name: account.tokens - account.validation_tokens for name, account in accounts.items()}
    weights = {name: source.weight for name, source in run.recipe.sources.items() if source.weight is not None}
    empty = [name for name in accounts if not available[name] and weights.get(name, not any(available.values()))]
    if empty:
        causes = "\n".join(f"source {name} has no text to train on: {_fate(accounts[name])}." for name in empty)
        damage = f"\nThe input is damaged:\n{list_damage(findings.damaged)}" if findings.damaged else ""
        fix = "Check its paths and filters" + (", or give it the weight 0." if len(accounts) > len(empty) else ".")
        if any("fetch_private_address" in accounts[name].dropped for name in empty):
            fix += " Links to a private network are fetched only if `fetch.allow_networks` names it."
        raise WebtextError("\n".join([causes + damage, *findings.warnings, fix]))
    shares = normalise(weights or available)
    quotas = plan_mixture(available, shares, run.recipe.shards.tokens, run.recipe.shards.max_epochs)
    for name, account in accounts.items():
        account.weight, account.train_tokens = float(shares[name]), quotas[name]
        account.unused_tokens = max(available[name] - quotas[name], 0)
        account.epochs = quotas[name] / max(available[name], 1)


def _fate(account: SourceAccount) -> str:
    if not account.read:
        others = ", ".join(f"{count:,} {kind}" for kind, count in account.counts.items())
        return "its files hold no documents" + (f" (they hold: {others})" if others else "")
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in list(account.dropped.items())[:5])
    kept = f"{account.documents:,} of its {account.read:,} documents are left"
    return f"{kept}; the main reasons are {reasons}" if reasons else f"{kept}, all in validation"


def _remarks(accounts: Mapping[str, SourceAccount]) -> list[str]:
    remarks = [
        f"source {name} is {'nearly ' if account.documents else ''}empty: {_fate(account)}"
        for name, account in accounts.items()
        if account.documents <= _NEARLY_NOTHING * account.read
    ]
    for split, field in (("training", "train_tokens"), ("validation", "validation_tokens")):
        if 0 < (tokens := sum(getattr(account, field) for account in accounts.values())) < _ONE_WINDOW:
            remarks.append(f"the {split} split has {tokens:,} tokens, which is less than a window of 2,048")
    return remarks
