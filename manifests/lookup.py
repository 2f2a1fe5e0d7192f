"""Finds what became of a page, and where a token came from."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from webtext.documents import without_credentials
from webtext.errors import UsageError, WebtextError
from webtext.manifests.answers import Fate, Origin, Place
from webtext.manifests.files import CorpusFiles, open_table, rows_at
from webtext.manifests.schema import Shard
from webtext.manifests.spellings import spelling_sieve
from webtext.manifests.tables import KEPT
from webtext.urls import canonical_key

_ID = re.compile("[0-9a-fA-F]{32}")
_FACTS = [name for name in KEPT.names if name != "text"]
_CONTEXT_TOKENS = 20


def why(files: CorpusFiles, query: str) -> list[Fate]:
    """Return the fate of each record with this id or URL, kept ones first."""
    query = query.strip().encode(errors="replace").decode()  # a shell can pass bytes that are not UTF-8
    fates = list(_with_ids(files, [query.lower()])) if _ID.fullmatch(query) else []
    fates = fates or _with_url(files, without_credentials(query))
    wanted = {fate.kept_id for fate in fates if fate.kept_id}
    winners: dict[str | None, Fate] = {}
    for candidate in chain(fates, _with_ids(files, wanted)) if wanted else ():
        # A copy of the very same record has the winner's id too, but names it.
        if candidate.id in wanted and candidate.kept_id != candidate.id:
            winners.setdefault(candidate.id, replace(candidate))
        if len(winners) == len(wanted):
            break
    for fate in fates:
        fate.kept = winners.get(fate.kept_id)
    _locate(files, fates, winners.values())
    return fates


def trace(files: CorpusFiles, shard: Shard, offset: int, decode: Callable[[list[int]], str]) -> Origin:
    if not 0 <= offset < shard.tokens:
        raise UsageError(f"{shard.path} has no offset {offset}: offsets count tokens, from 0 to {shard.tokens - 1}")
    with open_table(files.location(shard.trace)) as table:
        starts = table.read(["start"], use_threads=False)["start"].to_numpy()
        (stretch,) = rows_at(table, [int(np.searchsorted(starts, offset, side="right")) - 1]).to_pylist()
    paths = files.tables("documents", stretch["source"])
    for _, document in files.search(paths, "id", _among([stretch["id"]]), _FACTS):
        first = max(offset - _CONTEXT_TOKENS, stretch["start"])
        end = min(offset + _CONTEXT_TOKENS + 1, stretch["start"] + stretch["tokens"])
        tokens, at = files.tokens(shard, first, end).tolist(), offset - first
        if max(tokens) >= files.manifest.tokenizer.vocab_size:
            raise WebtextError(f"{shard.path} holds ids beyond the vocabulary. Run `webtext verify`.")
        context = decode(tokens[:at]), decode(tokens[at : at + 1]), decode(tokens[at + 1 :])
        position = stretch["position"] + offset - stretch["start"]
        return Origin(**document, shard=shard.path, offset=offset, position=position, token=tokens[at], context=context)
    raise WebtextError(f"{shard.trace} names document {stretch['id']}, which is missing. Run `webtext verify`.")


def _records(files: CorpusFiles, column: str, matches: Callable[[pa.Array], pa.Array]) -> Iterator[Fate]:
    for _, row in files.search(files.tables("documents"), column, matches, _FACTS):
        yield Fate(**row, status="not_drawn")
    for _, row in files.search(files.tables("dropped"), column, matches):
        yield Fate(**row, status="dropped")


def _among(values: Collection[str]) -> Callable[[pa.Array], pa.Array]:
    value_set = pa.array(list(values), pa.string())
    return lambda column: pc.is_in(column, value_set)


def _with_ids(files: CorpusFiles, ids: Collection[str]) -> Iterator[Fate]:
    return _records(files, "id", _among(ids))


def _with_url(files: CorpusFiles, url: str) -> list[Fate]:
    """Return the records with this very URL or, if there are none, with another spelling of it."""
    key = canonical_key(url)
    if key is None:
        return list(_records(files, "url", _among([url])))
    likely = spelling_sieve(key)

    def matches(urls: pa.Array) -> pa.Array:
        same = [each for each in likely(urls).unique().to_pylist() if canonical_key(each) == key]
        return _among([url, *same])(urls) if same else pc.equal(urls, url)

    fates = list(_records(files, "url", matches))
    return [fate for fate in fates if fate.url == url] or fates


def _locate(files: CorpusFiles, *groups: Iterable[Fate]) -> None:
    """Find the kept documents of each group in the shards, in one pass over the traces."""
    kept = [[fate for fate in group if fate.status != "dropped"] for group in groups]
    lanes = {(fate.source, fate.split) for fate in chain(*kept)}
    shards = {
        shard.trace: shard.path
        for shard in files.manifest.shards
        if any(shard.split == split and source in shard.source_tokens for source, split in lanes)
    }
    places = defaultdict[str, list[Place]](list)
    for path, row in files.search(shards, "id", _among({fate.id for fate in chain(*kept)})):
        if row["position"]:
            places[row["id"]][-1].tokens += row["tokens"]
        else:
            places[row["id"]].append(Place(0, shards[path], row["start"], row["tokens"]))
    for group in kept:
        # Without dedup, copies of a record are all kept under one id, and each epoch draws them one after another.
        copies, seen = Counter(fate.id for fate in group), Counter[str]()
        for fate in group:
            own = places[fate.id][seen[fate.id] :: copies[fate.id]]
            fate.places = [replace(place, epoch=epoch) for epoch, place in enumerate(own, 1)]
            fate.status = "in_shards" if own else "not_drawn"
            seen[fate.id] += 1
