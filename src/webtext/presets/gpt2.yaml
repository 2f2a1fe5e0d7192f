# GPT-2's WebText (Radford et al. 2019): pages that Reddit linked to with 3 karma or more, up to December 2017.
#
# Inputs: Reddit's monthly submission dumps, RS_YYYY-MM.zst. The Arctic Shift project lists their torrents:
# github.com/ArthurHeitmann/arctic_shift. The paper had 45 million links, so try one early month first.
#
# Departures from the paper:
# - Pages are fetched as they are today, and only where robots.txt allows. Many old links are dead.
# - Text comes from webtext's extractor, not from Dragnet and Newspaper.
# - The paper does not describe its cleaning or deduplication. This uses Gopher's, C4's and FineWeb's rules and MinHash,
#   keeps English only, and leaves out adult posts and pages that opt out.
output: corpus
sources:
  webtext:
    kind: reddit
    paths: [dumps/RS_*]
    min_karma: 3
    karma: best                   # the paper does not say; OpenWebText2 took the sum over a link's posts
    until: 2017-12-31
    # archive: [crawl/*.warc.gz]  # takes the pages from a crawl, with no network
# fetch: {contact: "mailto:you@example.org"}  # tells each site whom to write to; please set it
# benchmarks: {lambada: evals/lambada_test.jsonl}
decontamination: {report_only: true}  # the paper measured its overlap with benchmarks, and removed nothing
tokenizer: gpt2
shards: {format: llmc}            # the paper trained on windows of 1,024 tokens
