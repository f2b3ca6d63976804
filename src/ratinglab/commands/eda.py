"""`eda`: the studies' pictures and figures of a data set."""

from ratinglab.evaluation.exploration import explore
from ratinglab.progress import say, timed
from ratinglab.report.eda_plots import PLOTS
from ratinglab.report.output import write_report
from ratinglab.settings.reading import SourceKeys
from ratinglab.tracking.runs import start_run
from ratinglab.tracking.store import open_store, runs_link
from ratinglab.training.load import load


def eda(keys: SourceKeys) -> str:
    """Explore the ratings. Returns their main figures, as text."""
    client, metrics = open_store(), dict[str, float]()
    ratings = load(keys, None, metrics)
    with start_run(client) as tracked:
        tracked.describe(f"eda on {ratings.name}", "eda")
        tracked.log_params(keys.as_given())
        tracked.log_dataset(ratings.name, ratings.digest)
        with timed(metrics, "explore"):
            found = explore(ratings)
        for reason in found.skipped:
            say("skipped %s", reason)
        with timed(metrics, "plot"), tracked.artifacts() as folder:
            write_report(folder, found.tables, PLOTS)
        tracked.log(found.metrics | metrics)
        where = tracked.fetch().info.artifact_uri
    say("runs table: %s", runs_link(tracked.experiment_id))
    figures = [f"{name}: {value:,.9g}" for name, value in found.metrics.items()]
    return "\n".join([*figures, f"plots: {where}/plots"])
