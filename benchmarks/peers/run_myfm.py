"""Fit myFM's best recipe, timeSVD++ flipped, and print its RMSE and fit time as one JSON line.

Run it with a Python that has myfm, pandas and pyarrow. It does not import ratinglab.
"""

import argparse
import json
import time

import numpy as np
import pandas as pd
from myfm import MyFMOrderedProbit, RelationBlock
from scipy import sparse

DAY = 86_400


def one_hot(codes, width):
    """A row per code; an unknown one (-1) is all zeros."""
    rows = np.flatnonzero(codes >= 0)
    return sparse.csr_matrix((np.ones(len(rows)), (rows, codes[rows])), (len(codes), width))


def relation(own, other):
    """Per id, itself and its training partners over sqrt(n). The last row is for unknown ids."""
    count = own.max() + 1
    weights = np.bincount(own)[own] ** -0.5
    partners = sparse.csr_matrix((weights, (own, other)), (count + 1, other.max() + 1))
    return sparse.hstack([sparse.eye(count + 1, count), partners], format="csr")


def features(train, validation):
    """The day matrix and the relation blocks of each part, and the size of each prior group."""
    parts = [train, validation]
    codes = {}
    for column in train.columns.intersection(["user", "item", "day"]):
        known = pd.Index(train[column].unique())
        codes[column] = [known.get_indexer(part[column]) for part in parts]
    users, items = (codes[column][0].max() + 1 for column in ("user", "item"))
    groups, days = [users, items, items, users], [None, None]
    if "day" in codes:
        groups.insert(0, codes["day"][0].max() + 1)
        days = [one_hot(day, groups[0]) for day in codes["day"]]
    blocks = [[], []]
    for own, other in (("user", "item"), ("item", "user")):
        table = relation(codes[own][0], codes[other][0])
        for block, rows in zip(blocks, codes[own], strict=True):
            block.append(RelationBlock(rows % table.shape[0], table))
    return days, blocks, groups


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", help="Parquet with user, item, rating and optionally timestamp")
    parser.add_argument("validation", help="Parquet with the same columns")
    parser.add_argument("--rank", type=int, default=32)
    parser.add_argument("--sweeps", type=int, default=512)
    options = parser.parse_args()

    train, validation = pd.read_parquet(options.train), pd.read_parquet(options.validation)
    if "timestamp" in train:
        train, validation = (part.assign(day=part.timestamp // DAY) for part in (train, validation))
    days, blocks, groups = features(train, validation)
    marks, level = np.unique(train.rating.to_numpy(float), return_inverse=True)
    model = MyFMOrderedProbit(options.rank)

    start = time.process_time()  # one thread, and too long a run to count on an idle machine
    model.fit(
        days[0],
        level,
        X_rel=blocks[0],
        n_iter=options.sweeps,
        n_kept_samples=max(options.sweeps - 5, 1),
        group_shapes=groups,
        callback=lambda *_: (False, None),
    )
    seconds = time.process_time() - start

    predicted = model.predict_proba(days[1], blocks[1]) @ marks
    error = predicted.clip(marks[0], marks[-1]) - validation.rating.to_numpy()
    print(json.dumps({"rmse": float(np.sqrt(np.mean(error**2))), "fit_seconds": seconds}))


if __name__ == "__main__":
    main()
