"""`predict` and `recommend`: putting a logged model to work on files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from ratinglab.errors import RatinglabError
from ratinglab.io.output import check_output, write_table
from ratinglab.io.sources import read_own_ratings, read_pairs
from ratinglab.progress import bar, say, timed
from ratinglab.settings.keys import Keys
from ratinglab.settings.options import PredictKeys, RecommendKeys
from ratinglab.tracking import open_model
from ratinglab.tracking.runs import start_run
from ratinglab.tracking.store import open_store

_LOGGED_BYTES = 50e6  # a larger output is not copied into the store


def predict(keys: PredictKeys) -> str:
    """Score a file of pairs in batches, in their order."""
    output = _output(keys.output, keys.pairs)
    model, unknown = open_model(keys.model), 0

    def scored() -> Iterator[pd.DataFrame]:
        nonlocal unknown
        for pairs in read_pairs(keys.pairs, **keys.reading()):
            predicted = model.predict(pairs)
            unknown += int((~predicted["known_user"] | ~predicted["known_item"]).sum())
            yield pd.concat([pairs.astype({"user": "str", "item": "str"}), predicted], axis=1)

    written = _record("predict", model.name, keys, scored(), output)
    return f"{written}; {unknown:,} have an unknown user or item"


def recommend(keys: RecommendKeys) -> str:
    """List the best unrated items for a user, a newcomer or everyone."""
    everyone = keys.user is None and keys.ratings is None
    name = keys.output or ("recommendations.csv" if everyone else None)
    output = _output(name, keys.ratings) if name else None
    own = read_own_ratings(keys.ratings, **keys.reading()) if keys.ratings else None
    model = open_model(keys.model)
    if everyone:
        lists = model.recommendations(None, keys.n, keys.min_ratings)
        return _record("recommend", model.name, keys, lists, output)
    table = model.recommend(keys.user, keys.n, ratings=own, min_ratings=keys.min_ratings)
    if keys.user is not None and not table["known_user"].all():
        say("the model does not know user %s: this list is for anyone", keys.user)
    written = _record("recommend", model.name, keys, [table], output)
    shown = ["rank", "item", *(["title"] if (table["title"] != "").any() else []), "prediction"]
    text = table[shown].to_string(index=False, float_format="{:.2f}".format)
    return "\n".join([text if len(table) else "no unrated item is left", written]).strip()


def _output(name: str, source: str | None) -> Path:
    output = Path(name).expanduser().absolute()
    check_output(output)
    read = Path(source or "").expanduser()
    if output.exists() and read.exists() and output.samefile(read):
        raise RatinglabError(f"output={name} would overwrite the input")
    return output


def _record(
    command: str, model: str, keys: Keys, batches: Iterable[pd.DataFrame], output: Path | None
) -> str:
    """Write the batches, as a run that keeps a copy of them. Says where they went."""
    with start_run(open_store()) as tracked, tracked.artifacts() as folder:
        tracked.describe(f"{command} with {model}", command)
        tracked.log_params(keys.as_given())
        metrics: dict[str, float] = {}
        with timed(metrics, command), bar(command, unit="batch", steps=batches) as counted:
            rows = write_table(counted, output or folder / "recommendations.csv")
        tracked.log({"rows": rows, **metrics})
        if output and output.stat().st_size < _LOGGED_BYTES:
            tracked.client.log_artifact(tracked.id, str(output))
    return f"{rows:,} rows in {output}" if output else ""
