"""Trains Hugging Face's GPT-2 on a corpus, on a CPU or a GPU. It needs webtext's `train` extra.

    python examples/train_gpt.py CORPUS --preset tiny --steps 100

Each evaluation prints a line of JSON: the validation loss per source, tokens a second, and the share of the training
time that went on waiting for data.
"""

import argparse
import json
import math
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from transformers import GPT2Config, GPT2LMHeadModel

import webtext


@dataclass(frozen=True)
class Preset:
    context: int
    layers: int
    heads: int
    width: int
    batch_size: int
    learning_rate: float


# The three large ones have the shape of the smallest model of each paper. Their batches are sized for one GPU.
PRESETS = {
    "tiny": Preset(context=128, layers=2, heads=2, width=64, batch_size=4, learning_rate=3e-3),
    "gpt1": Preset(context=512, layers=12, heads=12, width=768, batch_size=16, learning_rate=2.5e-4),
    "gpt2": Preset(context=1024, layers=12, heads=12, width=768, batch_size=8, learning_rate=6e-4),
    "gpt3": Preset(context=2048, layers=12, heads=12, width=768, batch_size=4, learning_rate=6e-4),
}


def make_model(preset: Preset, vocab_size: int, end_of_text: int) -> GPT2LMHeadModel:
    config = GPT2Config(
        vocab_size=-(-vocab_size // 64) * 64,  # GPUs multiply such sizes faster
        n_positions=preset.context,
        n_layer=preset.layers,
        n_head=preset.heads,
        n_embd=preset.width,
        bos_token_id=end_of_text,
        eos_token_id=end_of_text,
        attn_pdrop=0.0,
        embd_pdrop=0.0,
        resid_pdrop=0.0,
    )
    return GPT2LMHeadModel(config)


def loss_of(model: GPT2LMHeadModel, inputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    with torch.autocast(inputs.device.type, torch.bfloat16, enabled=inputs.is_cuda):
        return cross_entropy(model(inputs, use_cache=False).logits.flatten(0, 1), targets.flatten())


def validation_tokens(corpus: webtext.Corpus, most: int) -> dict[str, torch.Tensor]:
    """Return the first validation tokens of each source."""
    pieces: dict[str, list[np.ndarray]] = defaultdict(list)
    taken: dict[str, int] = defaultdict(int)
    for shard in (shard for shard in corpus.manifest.shards if shard.split == "val"):
        for row in corpus.stretches(shard.path).to_pylist():
            if count := min(row["tokens"], most - taken[row["source"]]):
                pieces[row["source"]].append(corpus.tokens(shard.path, row["start"], row["start"] + count))
                taken[row["source"]] += count
    return {source: torch.from_numpy(np.concatenate(pieces[source])) for source in sorted(pieces) if taken[source] > 1}


@torch.no_grad()
def validation_loss(model: GPT2LMHeadModel, tokens: torch.Tensor) -> float:
    context, tokens = model.config.n_positions, tokens.to(model.device)
    windows = zip(tokens[:-1].split(context), tokens[1:].split(context), strict=True)
    total = sum(len(inputs) * loss_of(model, inputs[None], targets[None]).item() for inputs, targets in windows)
    return total / (len(tokens) - 1)


def train(options: argparse.Namespace) -> None:
    preset, corpus, steps = PRESETS[options.preset], webtext.Corpus(options.corpus), options.steps
    # With as many epochs as steps, the data cannot run out first.
    loader = webtext.Loader(
        corpus.path, preset.context, options.batch_size or preset.batch_size, epochs=steps, shuffle=True
    )
    validation = validation_tokens(corpus, options.eval_tokens)
    torch.manual_seed(0)
    model = make_model(preset, loader.vocab_size, loader.end_of_text).to(options.device)
    optimizer = torch.optim.AdamW(model.parameters(), preset.learning_rate, betas=(0.9, 0.95), weight_decay=0.1)
    # A linear warm-up over a twentieth of the steps, then a cosine down to a tenth of the rate.
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(20 * (step + 1) / steps, 0.55 + 0.45 * math.cos(math.pi * step / steps))
    )

    def evaluate(step: int, **figures: float) -> None:
        losses = {source: round(validation_loss(model, tokens), 3) for source, tokens in validation.items()}
        print(json.dumps({"step": step, "validation_loss": losses} | figures), flush=True)

    evaluate(0)
    waiting = working = 0.0
    asked = time.perf_counter()
    for step, batch in enumerate(islice(loader, steps), 1):
        inputs, targets = (torch.from_numpy(array).to(options.device) for array in batch)
        arrived = time.perf_counter()
        loss = loss_of(model, inputs, targets)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        train_loss = loss.item()  # waits for the GPU, so that the clock is right
        waiting, working = waiting + arrived - asked, working + time.perf_counter() - arrived
        if step % options.eval_every == 0 or step == steps:
            evaluate(
                step,
                train_loss=round(train_loss, 3),
                tokens_per_second=round(step * inputs.numel() / (waiting + working)),
                data_wait_share=round(waiting / (waiting + working), 5),
            )
        asked = time.perf_counter()
    if options.save:
        model.save_pretrained(options.save)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be above 0")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--preset", choices=PRESETS, default="tiny")
    parser.add_argument("--steps", type=positive, default=100)
    parser.add_argument("--batch-size", type=positive, help="default: the preset's")
    parser.add_argument("--eval-every", metavar="STEPS", type=positive, default=50)
    parser.add_argument("--eval-tokens", metavar="N", type=positive, default=2048, help="per source")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--save", metavar="DIR", help="where to save the model")
    try:
        train(parser.parse_args())
    except webtext.WebtextError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
