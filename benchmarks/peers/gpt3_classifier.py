# /// script
# requires-python = "==3.11.*"
# dependencies = ["scikit-learn"]
# ///
"""Cross-validates GPT-3's quality classifier on a JSON file of texts, labels and folds. Prints its AUCs.

The features are Spark's Tokenizer and HashingTF: counts of lower-case, space-separated words in 2^18 buckets. The paper
gives no regularisation, so this tries Spark's default of none, and a range of L2 penalties.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

warnings.simplefilter("ignore", ConvergenceWarning)  # Spark stops after 100 iterations too
data = json.loads(Path(sys.argv[1]).read_text())
counts = HashingVectorizer(n_features=2**18, token_pattern=r"\S+", alternate_sign=False, norm=None).transform(
    data["texts"]
)
counts = counts[:, counts.getnnz(axis=0) > 0]


def held_out_auc(inverse_penalty):
    model, split = LogisticRegression(C=inverse_penalty), PredefinedSplit(data["folds"])
    scores = cross_val_predict(model, counts, data["good"], cv=split, method="decision_function")
    return round(roc_auc_score(data["good"], scores), 4)


print(json.dumps({f"C={value:g}": held_out_auc(value) for value in (np.inf, 1, 0.1, 0.03, 0.01)}))
