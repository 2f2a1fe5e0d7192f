"""Times each way of getting int64 tensors of inputs and targets. It needs torch, so `.ci/readers` runs it."""

import json
import sys
import time
from itertools import count, islice

import numpy as np
import torch
from datatrove.utils.dataset import DatatroveFolderDataset

import webtext

CORPUS, SINGLE_FILE = sys.argv[1:]
SEQ_LEN, BATCH_SIZE = 1024, 12  # nanoGPT's defaults
BATCHES, ROUNDS = 8000, 3


def ours(**options):
    for batch in webtext.Loader(CORPUS, SEQ_LEN, BATCH_SIZE, **options):
        yield tuple(map(torch.from_numpy, batch))


def nanogpt():
    """Its method: map the file anew for each batch, and stack windows from random offsets."""
    while True:
        tokens = np.memmap(SINGLE_FILE, np.uint16, "r")
        starts = torch.randint(len(tokens) - SEQ_LEN, (BATCH_SIZE,))
        yield tuple(
            torch.stack([torch.from_numpy(tokens[at : at + SEQ_LEN].astype(np.int64)) for at in shifted])
            for shifted in (starts.tolist(), (starts + 1).tolist())
        )


def datatrove():
    """In order, which is what it is built for, and without the cost of a DataLoader."""
    dataset = DatatroveFolderDataset(f"{CORPUS}/shards/train", SEQ_LEN)
    for first in count(0, BATCH_SIZE):
        windows = torch.stack([dataset[number]["input_ids"] for number in range(first, first + BATCH_SIZE)])
        yield windows[:, :-1], windows[:, 1:]


torch.set_num_threads(1)
readers = {"webtext": ours(), "webtext_shuffled": ours(shuffle=True), "nanogpt": nanogpt(), "datatrove": datatrove()}
seconds = dict.fromkeys(readers, 0.0)
for _ in range(ROUNDS):  # in turns, so that all meet the same load
    for name, batches in readers.items():
        start = time.process_time()
        for inputs, targets in islice(batches, BATCHES):
            assert inputs.shape == targets.shape == (BATCH_SIZE, SEQ_LEN)
        seconds[name] += time.process_time() - start
rates = {name: ROUNDS * BATCHES * BATCH_SIZE * SEQ_LEN / spent for name, spent in seconds.items()}
best_peer = max(rates["nanogpt"], rates["datatrove"])
figures = {
    "million_tokens_per_cpu_s": {name: round(rate / 1e6) for name, rate in rates.items()},
    "times_the_faster_peer": {name: round(rate / best_peer, 1) for name, rate in rates.items() if "webtext" in name},
}
print(json.dumps(figures))
