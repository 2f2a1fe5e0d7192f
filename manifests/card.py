"""`README.md`: the dataset card, whose header makes `datasets.load_dataset` open the documents and nothing else."""

import re
from collections.abc import Sequence

from webtext.hashing import digest
from webtext.manifests import summary
from webtext.manifests.schema import Manifest
from webtext.terminal import inert

_PUNCTUATION = re.compile(r"[\\`*_\[\]<>|&#!~:@$]")

_CARD = """\
---
task_categories:
- text-generation
configs:
- config_name: default
  # `datasets` names its cache of a local folder by this header, so the header changes when the documents do.
  description: documents {fingerprint}
  data_files:
  - split: train
    path: documents/*.parquet
---

# Corpus

{documents:,} documents, built with webtext {version}. The shards hold {train:,} training tokens and \
{validation:,} for validation, \
in the {shard_format} format. The tokenizer is {tokenizer}, with {vocab_size:,} ids; the end of a text is \
id {end_of_text}.

## Sources

{mixture}

## Benchmark overlap

{benchmarks}

## Use

```python
import datasets

documents = datasets.load_dataset("PATH", split="train")
training = documents.filter(lambda split: split == "train", input_columns="split")
```

This gives each kept document once, unweighted, and the validation documents among them: the `split` column tells them \
apart. The shards hold the shuffled mixture.

| path | holds |
| --- | --- |
| `documents/` | Kept text: `id`, `source`, `url`, `text`, `tokens`, `split`, `language`, `quality` and more |
| `dropped/` | A row for each dropped document, with the reason |
| `shards/` | The tokens, and a trace of the documents in each file |
| `manifest.json` | The recipe, the inputs, the counts and the checksums |
| `report.html` | The funnel, histograms and samples |

`work/` and `fetched/` hold unmasked text. Leave them out when you publish the corpus.

## Rights

The texts remain their authors'. This card grants no licence to them.
"""


def render_card(manifest: Manifest) -> str:
    tokenizer, unchecked = manifest.tokenizer, "The corpus was not checked against any benchmark."
    return _CARD.format(
        fingerprint=digest([file for file in manifest.files.items() if file[0].startswith("documents/")]),
        documents=sum(each.documents for each in manifest.sources.values()),
        version=manifest.webtext_version,
        train=summary.split_tokens(manifest, "train"),
        validation=summary.split_tokens(manifest, "val"),
        shard_format=manifest.shard_format,
        tokenizer=_literal(tokenizer.name),
        vocab_size=tokenizer.vocab_size,
        end_of_text=tokenizer.end_of_text,
        mixture=_table(summary.mixture_rows(manifest)),
        benchmarks=_table(summary.benchmark_rows(manifest)) if manifest.benchmarks else unchecked,
    )


def _table(rows: Sequence[Sequence[str]]) -> str:
    heading, *body = [[_literal(cell) for cell in row] for row in rows]
    rule = ["---", *["---:"] * (len(heading) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, rule, *body])


def _literal(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", " ".join(inert(text).split()))
