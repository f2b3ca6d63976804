"""The benchmarks' data: real sets, and large ones made up for time and memory only."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd

import ratinglab
from benchmarks.harness import Bench
from ratinglab.data.splits import Splitter, split
from ratinglab.io.download import fetch
from ratinglab.io.sources import NAMES

_COPIES = {"10M": 10, "32M": 32, "100M": 100}  # of MovieLens 1M
MANY_USERS = "many-users"  # two million, with five ratings each


def source(bench: Bench, name: str) -> str:
    """What to pass as `data`."""
    if name not in (*_COPIES, MANY_USERS):
        return str(in_archives(bench, name) or name)
    folder = bench.work / "data" / name
    if not folder.exists():
        partial = folder.with_suffix(".part")
        partial.mkdir(parents=True, exist_ok=True)
        if name in _COPIES:
            _scale_up(ratinglab.load_ratings(source(bench, "ml-1m")), _COPIES[name], partial)
        else:
            _many_users().to_csv(partial / "ratings.csv", index=False)
        partial.rename(folder)
    return str(folder)


def in_archives(bench: Bench, name: str) -> Path | None:
    """The set's file, if --archives has it."""
    return min(bench.archives.glob(f"{name}.*"), default=None) if bench.archives else None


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
    if name == "u1":
        with ZipFile(in_archives(bench, "ml-100k") or fetch("ml-100k")) as archive:
            members = "ml-100k/u1.base", "ml-100k/u1.test"  # as for the records, no genres
            return [Path(archive.extract(member, bench.work / "data")) for member in members]
    if bench.archives is None:
        return []
    paths = [bench.archives / "published" / f"{name}-{part}.csv.gz" for part in ("train", "test")]
    return paths if all(path.exists() for path in paths) else []


def at_hand(bench: Bench, name: str) -> bool:
    """Sets that are neither MovieLens nor made up are never downloaded: --archives has them."""
    return bool(name in (*NAMES, *_COPIES) or in_archives(bench, name) or published(bench, name))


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


def _many_users() -> pd.DataFrame:
    random, rows = np.random.default_rng(0), 10**7
    user, item = np.arange(rows) // 5, (20_000 * random.random(rows) ** 3).astype(int)
    taste = sum(random.normal(0, 0.5, ids.max() + 1)[ids] for ids in (user, item))
    rating = np.rint(3.5 + taste + random.normal(0, 0.8, rows)).clip(1, 5).astype(int)
    times = random.integers(10**9, 15 * 10**8, rows)
    return pd.DataFrame({"user": user, "item": item, "rating": rating, "timestamp": times})
