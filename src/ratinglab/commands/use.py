"""`predict`, `recommend` and `similar`: putting a logged model to work on files."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from ratinglab.errors import RatinglabError
from ratinglab.io.output import check_output, write_table
from ratinglab.io.pairs import read_pairs
from ratinglab.io.parallel import ahead
from ratinglab.progress import bar, say, timed
from ratinglab.recommender.request import split_ids
from ratinglab.report.markdown import escape
from ratinglab.settings.keys import Keys
from ratinglab.settings.options import PredictKeys, RecommendKeys, SimilarKeys
from ratinglab.tracking import open_model
from ratinglab.tracking.runs import description_tag, run_if_writable

_LOGGED_BYTES = 50e6  # a larger output is not copied into the store


def predict(keys: PredictKeys) -> str:
    """Score a file of pairs in batches, in their order."""
    output = _output(keys.output, keys.pairs)
    model, unknown = open_model(keys.model), 0

    def scored() -> Iterator[pd.DataFrame]:
        nonlocal unknown
        for pairs in ahead(read_pairs(keys.pairs, time_format=model.time_format, **keys.reading())):
            predicted = model.predict(pairs, explain=keys.explain)
            unknown += int((~predicted["known_user"] | ~predicted["known_item"]).sum())
            yield pd.concat([pairs, predicted], axis=1)

    written = _record("predict", model.name, keys, scored(), output)
    return f"{written}; {unknown:,} have an unknown user or item"


def recommend(keys: RecommendKeys) -> str:
    """List the best new items for some users, for those in a file of ratings, or for everyone."""
    everyone = keys.user is None and keys.ratings is None
    name = keys.output or ("recommendations.csv" if everyone else None)
    output = _output(name, keys.ratings, keys.only, keys.exclude) if name else None
    model = open_model(keys.model)
    lists = model.recommendations(
        None if keys.user is None else split_ids(keys.user, model.everyone),
        keys.n,
        ratings=keys.ratings,
        min_ratings=keys.min_ratings,
        only=keys.only,
        exclude=keys.exclude,
        where=keys.where,
        explain=keys.explain,
        **keys.reading(),
    )
    if everyone:
        return _record("recommend", model.name, keys, lists, output)
    table = pd.concat(lists, ignore_index=True)
    if len(unknown := table["user"][~table["known_user"]].unique()) and keys.ratings is None:
        say("the model does not know user %s: such a list is for anyone", ", ".join(unknown))
    written = _record("recommend", model.name, keys, [table], output)
    hidden = ["item_ratings", "known_user"] + (["user"] if table["user"].nunique() == 1 else [])
    return _show(table.drop(columns=hidden), written)


def similar(keys: SimilarKeys) -> str:
    """List the items most like one item."""
    output = _output(keys.output) if keys.output else None
    model = open_model(keys.model)
    table = model.similar_items(keys.item, keys.n, min_ratings=keys.min_ratings)
    written = _record("similar", model.name, keys, [table], output)
    return _show(table.drop(columns="item_ratings"), written)


def _show(table: pd.DataFrame, written: str) -> str:
    """The table as text, and where it was written."""
    if not (table["title"] != "").any():
        table = table.drop(columns="title")
    formats = {"score": "{:.4g}".format, "prediction": "{:.2f}".format}
    text = table.to_string(index=False, formatters=formats, float_format="{:.3f}".format)
    return "\n".join([text if len(table) else "no item is left to list", written]).strip()


def _output(name: str, *inputs: str | None) -> Path:
    output = Path(name).expanduser().absolute()
    check_output(output)
    for source in filter(None, inputs):
        with suppress(OSError):  # one of the two is no file
            if output.samefile(Path(source).expanduser()):
                raise RatinglabError(f"output={name} would overwrite the input")
    return output


def _record(
    command: str, model: str, keys: Keys, batches: Iterable[pd.DataFrame], output: Path | None
) -> str:
    """Write the batches, as a run that keeps a copy of them if it may. Says where they went."""
    with run_if_writable() as tracked, TemporaryDirectory() as scratch:
        if tracked:
            tracked.describe(f"{command} with {model}", command)
            tracked.log_params(keys.as_given())
        file, metrics = output or Path(scratch, "recommendations.csv"), dict[str, float]()
        with timed(metrics, command), bar(command, unit="batch", steps=batches) as counted:
            rows = write_table(counted, file)
        if tracked:
            summary = f"{command} wrote {rows:,} rows with {model} ({keys.as_given()['model']})."
            tracked.log({"rows": rows, **metrics}, tags=description_tag(escape(summary)))
            if file.stat().st_size < _LOGGED_BYTES:
                tracked.client.log_artifact(tracked.id, str(file))
    return f"{rows:,} rows in {output}" if output else ""
