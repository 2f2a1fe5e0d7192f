# FineWeb (Penedo et al. 2024), as datatrove implements it: one Common Crawl snapshot through heuristic filters.
#
# Inputs: none to download. The run streams the snapshot's WARC files, about 1 GB each, from Common Crawl.
#
# Departures from the paper:
# - Text comes from webtext's extractor. Write `extractor: trafilatura` for FineWeb's, which costs far more.
# - Language is detected by CLD2. For FineWeb's detector, give the `language` filter fastText's lid.176.bin as `model`.
# - No domain is blocked until you name a list, and there are no word lists for URLs.
# - Wikipedia and pages that opt out are dropped.
# - MinHash has 256 hashes, not 112, and each candidate is checked against the threshold.
output: corpus
language: en
sources:
  fineweb:
    kind: crawl
    paths: [CC-MAIN-2024-22]      # FineWeb deduplicates each snapshot apart, so build one corpus for each
    sample: 10                    # files, for a trial; remove this line for all of them
    filters: [opt_out, wikipedia, language, gopher, c4, fineweb, personal_data]
# blocklists: [adult-domains.txt]
dedup: {threshold: 0.75}
tokenizer: gpt2
shards: {format: datatrove}
