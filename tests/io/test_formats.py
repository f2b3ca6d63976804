"""Every format gives the same ratings."""

import gzip
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

from ratinglab import RatinglabError, load_ratings
from ratinglab.io import files
from ratinglab.io.pairs import read_pairs

CASES = Path(__file__).with_name("cases")
_random = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "user": np.repeat(["Zoë", "NA", "007", "7", "18446744073709551615"], 8),
        "item": np.tile(np.arange(8) * 37 + 11, 5),
        "rating": _random.integers(1, 11, 40) / 2,
        "timestamp": _random.integers(900_000_000, 1_500_000_000, 40),
    }
)
DATED = CLEAN.assign(timestamp=pd.to_datetime(CLEAN["timestamp"], unit="s"))
EXPECTED = sorted(CLEAN.astype({"item": str}).to_numpy().tolist())


def rows(ratings):
    return sorted(ratings.to_frame().to_numpy().tolist())


def workbook(frame, **options):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        frame.to_excel(writer, sheet_name="first", **options)
        frame[:2].to_excel(writer, sheet_name="second")
    return buffer.getvalue()


LINES = CLEAN.to_json(orient="records", lines=True)
FILES = {
    "json lines": lambda: LINES,
    "json lines in gzip": lambda: gzip.compress(LINES.encode()),
    "json lines of mixed types": lambda: LINES.replace(":11,", ':"11","more":{"a":[1]},', 2),
    "json records": lambda: DATED.to_json(orient="records", indent=2, date_format="iso"),
    "json records in an object": lambda: CLEAN.to_json(orient="table", index=False),
    "json rows": lambda: json.dumps(CLEAN.to_numpy().tolist()),
    "json columns": lambda: CLEAN.to_json(),
    "workbook": lambda: workbook(DATED, index=False),
    "workbook with margins": lambda: workbook(CLEAN, startrow=2, startcol=1),
    "workbook without a header": lambda: workbook(CLEAN, index=False, header=False),
    "hive's separator": lambda: CLEAN.to_csv(sep="\x01", index=False, header=False),
}


@pytest.mark.parametrize("form", FILES)
def test_files(form, saved, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 512)
    assert rows(load_ratings(saved(FILES[form]()))) == EXPECTED


@pytest.mark.parametrize(
    "frame",
    [
        pl.from_pandas(DATED),
        pl.from_pandas(CLEAN).with_columns(pl.col("user").cast(pl.Categorical)),
        pa.table(CLEAN),
        pa.table(CLEAN).to_batches()[0],
    ],
)
def test_frames_that_speak_arrow(frame):
    assert load_ratings(frame).digest == load_ratings(CLEAN).digest


def test_polars_for_the_items():
    items = pl.DataFrame({"item": [11, 48], "genres": [["War", "Drama"], None], "size": [1, None]})
    facts = load_ratings(CLEAN, items=items).facts
    assert facts.genres[:2].tolist() == ["War|Drama", ""]
    np.testing.assert_array_equal(facts.attributes.columns["size"][:2], [1, np.nan])


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize("by", [[], ["rating"], ["user", "item"]])
def test_a_folder_of_parts(tmp_path, kind, by):
    pyarrow.dataset.write_dataset(
        pa.table(CLEAN),
        tmp_path / "out",
        format=kind,
        partitioning=by or None,
        partitioning_flavor="hive" if by else None,
        max_rows_per_file=15,
        max_rows_per_group=15,
    )
    (tmp_path / "out" / "_SUCCESS").touch()
    assert rows(load_ratings(tmp_path / "out")) == EXPECTED
    assert (
        rows(load_ratings(shutil.make_archive(tmp_path / "z", "zip", tmp_path, "out"))) == EXPECTED
    )


def test_parts_without_a_header_or_without_rows(saved):
    saved("", "part-00000")
    saved(CLEAN[:30].to_csv(index=False, header=False), "part-00001")
    folder = saved(CLEAN[30:].to_csv(index=False, header=False), "part-00002").parent
    assert rows(load_ratings(folder)) == EXPECTED
    saved("1,2,good,978300760\n", "part-00003")
    with pytest.raises(RatinglabError, match="part-00003, line 1: the rating 'good'"):
        load_ratings(folder)
    saved("user,item\n1,2\n", "part-00003")
    with pytest.raises(RatinglabError, match="part-00003 has the columns 'user', 'item', unlike"):
        load_ratings(folder)


@pytest.mark.parametrize("rival", ["ratings_2.csv", "ratings (1).csv", "ratings.parquet"])
def test_of_two_ratings_files_neither_wins(saved, rival):
    saved(CLEAN.to_csv(), "ratings.csv")
    with pytest.raises(RatinglabError, match="several candidates"):
        load_ratings(saved(CLEAN.to_csv(), rival).parent)


def test_a_path_may_lead_into_a_zip(saved, tmp_path):
    saved(CLEAN.to_csv(), "set/train.csv")
    saved(CLEAN[:9].to_csv(), "set/test.csv")
    packed = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
    assert rows(load_ratings(f"{packed}/set/train.csv")) == EXPECTED


def test_reviews_as_json_lines():
    ratings = load_ratings(CASES / "reviews.json")
    assert repr(ratings) == "reviews.json: 400 ratings by 40 users of 10 items"
    assert ratings.to_frame().iloc[1].tolist() == ["U0", "B001", 1, 1_500_000_001]


@pytest.mark.parametrize("block", [files.BLOCK, 128])
def test_netflix_blocks(block, monkeypatch, saved):
    monkeypatch.setattr(files, "BLOCK", block)
    text = (CASES / "netflix-blocks.txt").read_text()
    expected = []
    for line in text.split():
        if line.endswith(":"):
            item = line[:-1]
        else:
            user, rating, date = line.split(",")
            expected.append([user, item, int(rating), pd.Timestamp(date).timestamp()])
    assert len(expected) == 400
    assert rows(load_ratings(CASES / "netflix-blocks.txt")) == sorted(expected)
    with pytest.raises(RatinglabError, match="line 411: the rating 'x'"):
        load_ratings(saved(text + "5,x,2005-01-01\n"))
    (probe,) = read_pairs(saved("1:\n30\n31\n2:\n30\n"))
    assert probe.to_numpy().tolist() == [["30", "1"], ["31", "1"], ["30", "2"]]


def test_a_number_that_a_sheet_has_rounded(saved):
    with pytest.raises(RatinglabError, match=r"line 2: the user id .* has lost digits"):
        load_ratings(saved(workbook(CLEAN.assign(user=123456789012345678), index=False)))


def test_any_other_encoding_by_name(saved, caplog):
    frame = CLEAN.assign(user=CLEAN["user"].replace("Zoë", "Иван"))
    path = saved(frame.to_csv().encode("cp1251"))
    assert load_ratings(path, encoding="cp1251").digest == load_ratings(frame).digest
    assert load_ratings(path).notes == (
        "mine.csv is read as windows-1252; encoding= names another",
    )
    for encoding, cause in [("utf-8", "not all in the encoding"), ("klingon", "no such encoding")]:
        with pytest.raises(RatinglabError, match=cause):
            load_ratings(path, encoding=encoding)


def test_an_accent_beyond_the_first_block_is_never_misread(saved, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 128)
    path = saved(CLEAN[::-1].to_csv().encode("cp1252"))
    with pytest.raises(RatinglabError, match="encoding=cp1252"):
        load_ratings(path)
    assert rows(load_ratings(path, encoding="cp1252")) == EXPECTED
