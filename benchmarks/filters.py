"""Our heuristics against datatrove's and Dolma's on the same English pages: CPU time, and where decisions differ."""

import json
import tempfile
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from webtext.documents import DOCUMENTS, table_of
from webtext.filters import chain
from webtext.filters.settings import C4, Filter, Filters, FineWeb, Gopher, Language, OptOut, PersonalData
from webtext.pipeline.extract.page import extract_page

from harness import DATA, ROOT, measure, peer_command, report

HEURISTICS = {"gopher": Gopher(), "c4": C4(), "fineweb": FineWeb()}
OTHERS = {"opt_out": OptOut(), "wikipedia": Filter(), "language": Language(), "personal_data": PersonalData()}


def english_pages() -> pa.Table:
    """Extract every second page, which keeps the peers within a minute each."""
    urls, texts = [], []
    for path in sorted((DATA / "pages").glob("*.parquet")):
        for batch in pq.ParquetFile(path).iter_batches(64, columns=["url", "html"]):
            for page in batch.to_pylist()[::2]:
                urls.append(page["url"])
                texts.append(extract_page(page["html"], None, "fast").text)
    documents = table_of(DOCUMENTS, id=[row.to_bytes(16) for row in range(len(urls))], url=urls, text=texts)
    return chain.apply_filters(documents, Filters(language=Language()), ["en"])[0].combine_chunks()


def cpu_seconds(documents: pa.Table, filters: Filters, rounds: int = 5) -> float:
    start = time.process_time()
    for _ in range(rounds):
        chain.apply_filters(documents, filters, ["en"])
    return (time.process_time() - start) / rounds


def main() -> None:
    documents = english_pages()
    chain.warm_up(heuristics=True)
    seconds = {
        "webtext_heuristics": cpu_seconds(documents, Filters(**HEURISTICS)),  # with language detection and draws
        "webtext_all_filters": cpu_seconds(documents, Filters(**HEURISTICS, **OTHERS)),
    }
    with tempfile.TemporaryDirectory() as folder:
        texts = Path(folder, "texts.json")
        texts.write_text(json.dumps(documents["text"].to_pylist()))
        peers = {
            name: json.loads(measure([*peer_command(ROOT / f"benchmarks/peers/{name}_filters.py"), texts]).output)
            for name in ("datatrove", "dolma")
        }
    seconds |= {name: result["cpu_s"] for name, result in peers.items()}

    dropped = chain.apply_filters(documents, Filters(**HEURISTICS), ["en"])[1]
    reasons = dict(zip(dropped["id"].to_pylist(), dropped["reason"].to_pylist(), strict=True))
    pairs = list(zip(map(reasons.get, documents["id"].to_pylist()), peers["datatrove"]["reasons"], strict=True))
    report(
        {
            "pages": len(documents),
            "text_mb": round(documents["text"].nbytes / 1e6, 1),
            "ms_a_page": {name: round(1000 * each / len(documents), 3) for name, each in seconds.items()},
            "times_the_faster_peer": round(min(seconds[name] for name in peers) / seconds["webtext_heuristics"], 1),
            "both_keep": sum(not ours and not theirs for ours, theirs in pairs),
            "both_drop": sum(bool(ours and theirs) for ours, theirs in pairs),
            "only_webtext_drops": dict(Counter(ours for ours, theirs in pairs if ours and not theirs).most_common()),
            "only_datatrove_drops": dict(Counter(other for ours, other in pairs if other and not ours).most_common()),
        }
    )


if __name__ == "__main__":
    main()
