# GPT-1 (Radford et al. 2018): long, unbroken text from books, with a vocabulary learned from it.
#
# Inputs: a folder of plain-text books, compressed or not. Project Gutenberg's mirrors offer them in bulk.
#
# Departures from the paper:
# - Its BooksCorpus held about 7,000 unpublished books; any books will do here.
# - Its BPE made 40,000 merges on words that spaCy had split. This one makes as many on bytes, as GPT-2's does.
# - Mojibake is mended with ftfy, as there, but punctuation is left as it is, and duplicate books are removed.
output: corpus
sources:
  books:
    kind: books
    paths: [books/]
tokenizer: {train: 40257}         # 256 bytes, 40,000 merges and the end of text
shards: {format: llmc}            # the paper trained on windows of 512 tokens
