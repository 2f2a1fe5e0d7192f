# Edit this and repeat `webtext run recipe.yaml`: only the stages that a change affects run again.
output: corpus
sources:                        # where two hold the same text, the earlier one keeps it
  wikipedia: {kind: wikipedia, paths: [wikipedia.xml], weight: 5}
  books: {kind: books, paths: [book.txt], weight: 10}
  webtext:
    kind: reddit
    paths: [RS_sample.ndjson]
    min_karma: 3
    archive: [linked-pages.warc.gz]   # without this line the links are fetched from the web
    filters: &short_articles {c4: {min_sentences: 3}}
    weight: 60
  crawl:
    kind: crawl
    paths: [crawl.warc.gz]
    quality: {like: [webtext], keep: {threshold: 0.5}}
    filters: *short_articles
    weight: 25
benchmarks: {quiz: quiz.jsonl}
shards: {format: llmc, validation: 0.05}
