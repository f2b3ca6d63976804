"""`eda`: the studies' pictures and figures of a data set."""

from concurrent.futures import ThreadPoolExecutor

from ratinglab.data.ratings import Ratings
from ratinglab.evaluation.exploration import explore
from ratinglab.progress import say, timed
from ratinglab.report.descriptions import describe_exploration
from ratinglab.report.eda_plots import PLOTS
from ratinglab.report.markdown import escape
from ratinglab.report.output import write_tables
from ratinglab.settings.reading import SourceKeys
from ratinglab.tracking import stored
from ratinglab.tracking.links import artifact_link
from ratinglab.tracking.runs import Run, description_tag, start_run
from ratinglab.tracking.store import open_store
from ratinglab.training.load import load


def eda(keys: SourceKeys) -> str:
    """Explore the ratings. Returns their main figures, as text."""
    client, metrics = open_store(), dict[str, float]()
    ratings = load(keys, None, metrics)
    with start_run(client) as tracked:
        say("run %s", tracked.id)
        found = explore_in(tracked, keys, ratings, metrics)
        where = tracked.fetch().info.artifact_uri
    figures = [f"{name}: {value:,.9g}" for name, value in found.items()]
    places = [f"plots: {where}/plots", f"in the UI: {artifact_link(tracked, 'plots')}"]
    return "\n".join([*figures, *places])


def explore_in(
    tracked: Run, keys: SourceKeys, ratings: Ratings, metrics: dict[str, float]
) -> dict[str, float]:
    """Do the work of one started run, and log `metrics` too. Returns the main figures."""
    tracked.describe(f"eda on {ratings.name}", "eda", {stored.DATA: ratings.name})
    tracked.log_params(keys.changed() | keys.as_given())
    with timed(metrics, "explore"), ThreadPoolExecutor(1) as beside:
        digest = beside.submit(lambda: ratings.digest)
        found = explore(ratings)
    tracked.log_dataset(ratings.name, digest.result())
    for reason in found.skipped:
        say("skipped %s", reason)
    with timed(metrics, "plot"), tracked.artifacts() as folder:
        write_tables(folder, found.tables, PLOTS)
    text = escape(describe_exploration(ratings.name, found.metrics))
    tracked.log(found.metrics | metrics, tags=description_tag(text))
    return found.metrics
