"""Names and paths become `Ratings`."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError

_LAYOUTS = {
    "ratings.parquet": "movies.parquet",
    "ratings.csv": "movies.csv",
    "ratings.dat": "movies.dat",
    "u.data": "u.item",
}


def load_ratings(source: Any, *, columns: str = "", items: Any = "") -> Ratings:
    """The sample, or a zip or folder in a MovieLens layout."""
    path = Path(__file__).with_name("sample") if source == "sample" else Path(source)
    root: Any = next(zipfile.Path(path).iterdir()) if path.suffix == ".zip" else path
    name = next((name for name in _LAYOUTS if (root / name).exists()), None)
    if name is None:
        raise RatinglabError(f"{source} holds no ratings file")
    rows, movies = _frame(root / name), _frame(root / _LAYOUTS[name]).fillna("")
    (users, user), (rated, item) = Ids.encode(rows.iloc[:, 0]), Ids.encode(rows.iloc[:, 1])
    ids, codes = Ids.encode(movies.iloc[:, 0])
    movies = movies.iloc[np.unique(codes, return_index=True)[1]]
    title, genres = movies.iloc[:, 1], movies.iloc[:, 2]
    year = title.str.extract(r".*\((\d{4})\)")[0].fillna("0").astype(np.int16).to_numpy()
    genres = genres.where(np.full(len(genres), name != "u.data"), "")
    return Ratings(
        user,
        item,
        rows.iloc[:, 3].astype(np.int64).to_numpy(copy=True),
        rating=rows.iloc[:, 2].astype(np.float32).to_numpy(copy=True),
        users=users,
        items=rated,
        catalogue=Catalogue(ids, title.to_numpy(object), genres.to_numpy(object), year),
        name=path.stem,
    )


def _frame(file: Any) -> pd.DataFrame:
    data = file.read_bytes()
    if file.suffix == ".parquet":
        return pd.read_parquet(io.BytesIO(data))
    if file.suffix == ".csv":
        return pd.read_csv(io.BytesIO(data))
    data = data.replace(b"|" if file.suffix == ".item" else b"::", b"\t")
    options = {"header": None, "quoting": 3, "dtype": str, "encoding_errors": "replace"}
    return pd.read_csv(io.BytesIO(data), sep="\t", **options)
