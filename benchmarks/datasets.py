"""The benchmarks' data: real sets, and large ones made up for time and memory only."""

from pathlib import Path

import numpy as np
import pandas as pd

import ratinglab
from benchmarks.harness import Bench
from ratinglab.data.splits import Splitter, split

COPIES = {"10M": 10, "100M": 100}
SHAPES = {
    "many-users": "2 million users with 5 ratings each",
    "many-items": "5,000 users, 1 million items, 5 million ratings",
    "text-ids": "the 10M with text ids, shuffled",
    "one-fan": "1 million ratings, and one user who rated all 200,000 items",
}


def source(bench: Bench, name: str) -> str:
    """What to pass as `data`."""
    if name not in COPIES and name not in SHAPES:
        found = sorted(bench.archives.glob(f"{name}.*")) if bench.archives else []
        return str(found[0]) if found else name
    folder = bench.work / "data" / name
    if not folder.exists():
        partial = folder.with_suffix(".part")
        partial.mkdir(parents=True, exist_ok=True)
        if name in COPIES:
            _scale_up(ratinglab.load_ratings(source(bench, "ml-1m")), COPIES[name], partial)
        else:
            _shape(bench, name).to_csv(partial / "ratings.csv", index=False)
        partial.rename(folder)
    return str(folder)


def for_peers(bench: Bench, name: str, suffix: str = "parquet") -> list[Path]:
    """Our split's `train` and `validation` as files, with integer codes for ids."""
    paths = [bench.work / "data" / f"{name}.{part}.{suffix}" for part in ("train", "validation")]
    if not paths[-1].exists():
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        parts = split(ratinglab.load_ratings(source(bench, name)), Splitter())
        for rows, path in zip(
            (parts.train, parts.holdouts["validation"].ratings), paths, strict=True
        ):
            user = parts.train.users.find(rows.users)[rows.user]
            item = parts.train.items.find(rows.items)[rows.item]
            if suffix == "bin":
                np.concatenate([user, item, rows.rating], dtype=float).tofile(path)
            else:
                rows.to_frame().assign(user=user, item=item).to_parquet(path)
    return paths


def published(bench: Bench, name: str) -> list[Path]:
    """A published split's train and test files, or nothing where --archives lacks them."""
    if bench.archives is None:
        return []
    paths = [bench.archives / "published" / f"{name}-{part}.csv.gz" for part in ("train", "test")]
    return paths if all(path.exists() for path in paths) else []


def as_clicks(bench: Bench, name: str) -> Path:
    """A published split, or else our `train` and `validation`, as arrays of codes in a file."""
    path = bench.work / "data" / f"{name}.clicks.npz"
    if not path.exists():
        if files := published(bench, name):
            train, held = map(ratinglab.load_ratings, files)
        else:
            parts = split(ratinglab.load_ratings(source(bench, name)), Splitter())
            train, held = parts.train, parts.holdouts["validation"].ratings
        user = train.users.find(held.users)[held.user]
        item = train.items.find(held.items)[held.item]
        known = (user >= 0) & (item >= 0)
        path.parent.mkdir(parents=True, exist_ok=True)
        shape = len(train.users), len(train.items)
        np.savez(path, train=[train.user, train.item], held=[user[known], item[known]], shape=shape)
    return path


def _scale_up(ratings: ratinglab.Ratings, copies: int, folder: Path) -> None:
    """Each user of MovieLens 1M `copies` times, and each movie three times."""
    rows, random = ratings.to_frame().astype("int64").to_numpy(), np.random.default_rng(0)
    with (folder / "ratings.dat").open("w") as file:
        for copy in range(copies):
            moved = rows + np.array([6040 * copy, 0, 0, 0])
            moved[:, 1] += 4000 * random.integers(3, size=len(rows))
            file.writelines("{}::{}::{}::{}\n".format(*row) for row in moved.tolist())
    movies = ratings.catalogue
    lines = [
        f"{int(movie) + 4000 * copy}::{title}::{genres}\n"
        for copy in range(3)
        for movie, title, genres in zip(
            movies.ids.text.to_pylist(), movies.title, movies.genres, strict=True
        )
    ]
    (folder / "movies.dat").write_text("".join(lines), "utf-8")


def _shape(bench: Bench, name: str) -> pd.DataFrame:
    random = np.random.default_rng(0)

    def skewed(ids: int, size: int) -> np.ndarray:
        return (ids * random.random(size) ** 3).astype(int)

    if name == "text-ids":
        rows = (
            ratinglab.load_ratings(source(bench, "10M")).to_frame().sample(frac=1, random_state=0)
        )
        return rows.assign(user="customer-" + rows["user"], item="B00" + rows["item"] + "X")
    if name == "many-users":
        user, item = np.arange(10**7) // 5, skewed(20_000, 10**7)
    elif name == "many-items":
        user, item = random.integers(5000, size=5 * 10**6), skewed(10**6, 5 * 10**6)
    else:
        user = np.append(1 + random.integers(20_000, size=800_000), np.zeros(200_000, int))
        item = np.append(skewed(200_000, 800_000), np.arange(200_000))
    taste = sum(random.normal(0, 0.5, ids.max() + 1)[ids] for ids in (user, item))
    rating = np.rint(3.5 + taste + random.normal(0, 0.8, len(user))).clip(1, 5).astype(int)
    times = random.integers(10**9, 15 * 10**8, len(user))
    return pd.DataFrame({"user": user, "item": item, "rating": rating, "timestamp": times})
