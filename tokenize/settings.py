"""The recipe's `tokenizer` and `shards` sections."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from webtext.settings import Positive, Settings

Format = Literal["llmc", "nanogpt", "megatron", "datatrove", "parquet"]
Split = Literal["train", "val"]

MAX_EPOCHS = 1000


class Tokenizer(Settings, frozen=True, kw_only=True):
    shorthand: ClassVar[str] = "name"
    name: str = "gpt2"
    end_of_text: str | None = None  # the token's text, for a tokenizer.json that does not make it plain
    train: Annotated[int, Meta(ge=258, le=1_000_000)] | None = None

    def __post_init__(self) -> None:
        if self.train and (self.name != "gpt2" or self.end_of_text):
            raise ValueError("`train` learns a new vocabulary, so leave out `name` and `end_of_text`")


class Shards(Settings, frozen=True, kw_only=True):
    format: Format = "llmc"
    tokens: Positive | None = None
    # The last shard can be half as large again, and llm.c counts tokens in 31 bits.
    shard_tokens: Annotated[int, Meta(ge=2, le=1_400_000_000)] = 100_000_000
    validation: Annotated[float, Meta(ge=0, lt=1)] = 0.0005
    max_epochs: Annotated[float, Meta(gt=0, le=MAX_EPOCHS)] = 4
    per_source: bool = False
