"""However a tool saved a table, it gives the same ratings."""

import csv
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ratinglab.io import collect, files
from ratinglab.io.sources import load_ratings, read_update

_random = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "user": np.repeat(["Zoë", "NA", "007", "7", "18446744073709551615"], 8),
        "item": np.tile(np.arange(8) * 37 + 11, 5).astype(str),
        "rating": _random.integers(0, 11, 40) / 2,
        "timestamp": _random.integers(900_000_000, 1_500_000_000, 40),
    }
)
DATES = pd.to_datetime(CLEAN["timestamp"], unit="s")


def text(frame=CLEAN, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/mine.csv", content)
        archive.writestr("__MACOSX/export/._mine.csv", b"\0\5")
    return buffer.getvalue()


def named(*names):
    return text(CLEAN.set_axis(names, axis=1))


def dated(form):
    return text(CLEAN.assign(timestamp=DATES.dt.strftime(form)))


FORMS = {
    **{f"separator {sep!r}": text(sep=sep) for sep in ",;\t| "},
    **{f"no header {sep!r}": text(sep=sep, header=False) for sep in ",;\t| "},
    **{f"decimal commas {sep!r}": text(sep=sep, decimal=",") for sep in ",;\t| "},
    **{f"bare commas {sep!r}": text(sep=sep, decimal=",", header=False) for sep in ",;\t| "},
    **{f"quoted {sep!r}": text(sep=sep, quoting=csv.QUOTE_ALL) for sep in ",;\t| "},
    **{name: text().encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    "colons": text(header=False).replace(",", "::"),
    "colons, quoted": text(quoting=csv.QUOTE_ALL).replace(",", "::"),
    "colons and times": dated("%Y-%m-%d %H:%M:%S").replace(",", "::"),
    "spaces and times": text(CLEAN.assign(timestamp=DATES), header=False).replace(",", " "),
    "crlf": text(lineterminator="\r\n"),
    "cr": text(lineterminator="\r"),
    "no last line end": text().rstrip(),
    "gzip": gzip.compress(text().encode()),
    "zip": zipped(text()),
    "parquet": CLEAN.to_parquet(),
    "parquet with types": CLEAN.assign(timestamp=DATES).astype({"user": "category"}).to_parquet(),
    "parquet with an index": CLEAN.set_index(["user", "item"]).to_parquet(),
    "parquet in a zip": zipped(CLEAN.to_parquet()),
    "title": "My ratings, 2024\nDate: 2024-01-05\n\n" + text(),
    "title of names": "User, item and rating\n" + text(),
    "padded title": "My ratings;;;\n;;;\n" + text(sep=";"),
    "title and no header": "My ratings\n" + text(header=False),
    "separator line": "sep=;\n" + text(sep=";"),
    "empty rows": "\n" + text().replace("\nNA", "\n\n,,,\n  \nNA") + "\n\n",
    "spaces": text().replace(",", " , "),
    "spaces and quotes": text(quoting=csv.QUOTE_ALL).replace(",", " , "),
    "aligned": CLEAN.to_string(index=False),
    "trailing separators": text().replace("\n", ",\n").replace("timestamp,", "timestamp"),
    "review": text(CLEAN.assign(review='Good, "really"\n1,2,3,4\n')),
    "stray quotes": text(CLEAN.assign(note=['"Fine', "x", 'a 12"', "y"] * 10), sep="\t", quoting=3),
    "unclosed quote": text(CLEAN.assign(note=["x"] * 20 + ['"Fine'] + ["y"] * 19), quoting=3),
    "pandas index": text(index=True),
    "pandas index twice": text(CLEAN.reset_index(names="Unnamed: 0"), index=True),
    "pandas names": named(0, 1, 2, 3),
    "R names": text(CLEAN.set_axis(["V1", "V2", "V3", "V4"], axis=1), index=True, quoting=2),
    "R table": text(CLEAN.set_axis(range(1, 41)), index=True, index_label=False, sep=" "),
    "order": text(CLEAN.iloc[:, ::-1]),
    "names": named("User-ID", "ISBN", "Book-Rating", "Date"),
    "more names": named(" USER_ID", "movieId", "Stars (0-5)", "rated at"),
    "whole ids with a point": text(CLEAN.astype({"item": float})),
    "milliseconds": text(CLEAN.assign(timestamp=CLEAN["timestamp"] * 1000)),
    "iso": dated("%Y-%m-%dT%H:%M:%SZ"),
    "day first": dated("%d.%m.%Y %H:%M:%S"),
    "month first": dated("%m/%d/%Y %I:%M:%S %p"),
    "month names": dated("%b %d, %Y %H:%M:%S"),
}


@pytest.mark.parametrize("block", [files.BLOCK, 256])
@pytest.mark.parametrize("form", FORMS)
def test_same_as_a_clean_file(form, block, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", block)
    path = tmp_path / "it's [my] *file?.dat"
    path.write_bytes(FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode())
    ratings = load_ratings(path)
    assert ratings.to_frame().to_dict("list") == CLEAN.to_dict("list")
    assert ratings.digest == load_ratings(CLEAN).digest
    assert not ratings.dropped


def test_what_only_the_end_of_a_file_shows(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 1 << 12)
    rows = [f"{n},{n % 7},{n % 5},01/02/2020" for n in range(5000)] + ["007,é,3.5,13/02/2020"]
    (tmp_path / "late.csv").write_text("\n".join(rows), "utf-8")
    frame = load_ratings(tmp_path / "late.csv").to_frame()
    assert frame.iloc[7].tolist() == ["7", "0", 2, 1_580_515_200]
    assert frame.iloc[-1].tolist() == ["007", "é", 3.5, 1_581_552_000]


@pytest.mark.parametrize("spell", [int, float, "u{}".format])
def test_ids_that_come_in_runs_in_a_long_file(spell, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 1 << 14)
    monkeypatch.setattr(files, "_LONG_FILE", 2000)
    random = np.random.default_rng(0)
    user = random.integers(1, 40, 300).repeat(random.integers(1, 60, 300))  # users come back
    rows = pd.DataFrame({"user": map(spell, user), "item": range(len(user)), "rating": user % 5})
    rows.to_csv(tmp_path / "r.csv", index=False)
    expected = [f"u{n}" if isinstance(spell(1), str) else str(n) for n in user]
    for source in (rows, tmp_path / "r.csv"):
        assert load_ratings(source, unrated="none").to_frame()["user"].tolist() == expected


def test_counted_times_stay_counts_in_every_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 1 << 10)
    (tmp_path / "r.csv").write_text("".join(f"{n},1,{n % 5},{n * 100}\n" for n in range(600)))
    assert load_ratings(tmp_path / "r.csv").timestamp.tolist() == list(range(0, 60_000, 100))


ids = st.text("ab07é,;|:\"' <$=", min_size=1, max_size=5).map(str.strip).filter(bool)
cells = st.tuples(ids, ids, st.none() | st.integers(-40, 40), st.integers(0, 3))


@settings(max_examples=60)
@given(
    rows=st.lists(cells, min_size=1, max_size=30).filter(lambda rows: rows[0][2] is not None),
    again=st.lists(st.integers(0, 29), max_size=8),
    order=st.permutations(range(4)),
    options=st.fixed_dictionaries(
        {
            "sep": st.sampled_from(",;\t| "),
            "decimal": st.sampled_from(".,"),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            "lineterminator": st.sampled_from(["\n", "\r\n"]),
            "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        }
    ),
    block=st.sampled_from([128, 1 << 20]),
)
def test_any_table_gives_each_pairs_latest_rating(
    rows, again, order, options, block, tmp_path_factory
):
    rows = rows + [(*rows[n % len(rows)][:2], n, n % 4) for n in again]
    rows = [(u, i, None if r is None else r / 4, 10**9 + t) for u, i, r, t in rows]
    path = tmp_path_factory.mktemp("any") / "table.txt"
    frame = pd.DataFrame(rows, columns=CLEAN.columns)
    frame.iloc[:, order].to_csv(path, index=False, **options)
    rated = [n for n, row in enumerate(rows) if row[2] is not None]
    latest = {rows[n][:2]: n for n in sorted(rated, key=lambda n: rows[n][3])}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK", block)
        patch.setattr(collect, "_MERGE_FROM", 1)
        ratings = read_update(path, clicks=False, model_scale=(-99, 99), columns="rating=rating")

    assert list(ratings.to_frame().itertuples(False)) == [rows[n] for n in sorted(latest.values())]
    assert ratings.dropped.get("empty", 0) == len(rows) - len(rated)
    assert ratings.dropped.get("repeated", 0) == len(rated) - len(latest)
    assert ratings.user_counts.all() and ratings.item_counts.all()
