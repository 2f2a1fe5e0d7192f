"""Learns a byte-level BPE, and writes it for Hugging Face's tokenizers."""

from collections.abc import Iterator

from webtext.tokenize.encoders import BYTE_SPELLINGS, END_OF_TEXT, GPT2_PATTERN


def learn_ranks(texts: Iterator[str], size: int) -> dict[bytes, int]:
    """Return up to `size - 1` tokens with their ids, leaving the last id for the end of text."""
    import rustbpe

    trainer = rustbpe.Tokenizer()
    trainer.train_from_iterator(texts, size - 1, buffer_size=256, pattern=GPT2_PATTERN)
    # Two merges can spell the same bytes, and only the first is ever used.
    tokens = dict.fromkeys(bytes(token) for token, _ in sorted(trainer.get_mergeable_ranks(), key=lambda item: item[1]))
    return {token: rank for rank, token in enumerate(tokens)}


def as_tokenizer_json(ranks: dict[bytes, int]) -> bytes:
    """Return a tokenizer.json that gives the ids that tiktoken gives with these ranks."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    def spell(token: bytes) -> str:
        return token.decode("latin-1").translate(BYTE_SPELLINGS)

    # tiktoken merges any two neighbours that spell a token, so every such pair is a merge.
    merges = [
        (spell(token[:cut]), spell(token[cut:]))
        for token in ranks
        for cut in range(1, len(token))
        if token[:cut] in ranks and token[cut:] in ranks
    ]
    tokenizer = Tokenizer(models.BPE({spell(token): rank for token, rank in ranks.items()}, merges, ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([END_OF_TEXT])
    return str(tokenizer.to_str()).encode()
