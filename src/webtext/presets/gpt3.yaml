# GPT-3's mixture (Brown et al. 2020, table 2.2). Its weights add up to 101, and are normalised.
#
# Inputs:
# - Wikipedia: enwiki-latest-pages-articles-multistream.xml.bz2 from dumps.wikimedia.org/enwiki/latest/.
# - Books: two folders of plain text, such as two halves of Project Gutenberg.
# - Reddit: the monthly submission dumps, whose torrents github.com/ArthurHeitmann/arctic_shift lists.
# - Common Crawl: WARC files, or a crawl's name such as CC-MAIN-2024-22, with `sample: 10` for a trial.
# - Benchmarks: the test and development sets that you will report on, as their authors publish them.
#
# Departures from the paper:
# - Books1 and Books2 were never released, and Common Crawl is extracted here from WARC rather than taken from WET.
# - The quality classifier is fastText, not logistic regression, and heuristic filters run before it.
# - Near-duplicates are found on word 5-grams with 256 hashes, not on single words with 10, and across all sources.
# - Decontamination also cuts examples of 8 to 12 words, and examples that many documents quote.
output: corpus
sources:                          # where two hold the same text, the earlier one keeps it
  wikipedia:
    kind: wikipedia
    paths: [enwiki-latest-pages-articles-multistream.xml.bz2]
    weight: 3
  books1:
    kind: books
    paths: [books1/]
    weight: 8
  books2:
    kind: books
    paths: [books2/]
    weight: 8
  webtext2:
    kind: reddit
    paths: [dumps/RS_*]
    min_karma: 3
    until: 2018-10-31
    # archive: [crawl/*.warc.gz]  # takes the pages from a crawl, with no network
    weight: 22
  common-crawl:
    kind: crawl
    paths: [crawl/*.warc.gz]
    quality: {like: [webtext2, wikipedia, books1, books2], keep: pareto}
    weight: 60
# fetch: {contact: "mailto:you@example.org"}  # tells each site whom to write to; please set it
benchmarks:
  lambada: evals/lambada_test.jsonl
tokenizer: gpt2
shards:
  format: llmc                    # the paper trained on windows of 2,048 tokens
  # tokens: 300B                  # the paper's budget; without it, as many as the sources allow
  max_epochs: 4
