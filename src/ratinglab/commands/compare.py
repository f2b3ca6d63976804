"""`compare`: rank finished runs, log the report and, if asked, register the winner."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ratinglab.commands.promote import promote
from ratinglab.errors import RatinglabError
from ratinglab.evaluation.comparison import Leaderboard, all_rows, rank
from ratinglab.evaluation.metrics import find_metric
from ratinglab.evaluation.study import Study, studies
from ratinglab.progress import say
from ratinglab.report.columns import study_verdict
from ratinglab.report.comparison import comparison_blocks
from ratinglab.report.document import Block, Heading, Paragraph, write_html
from ratinglab.report.markdown import escape
from ratinglab.report.terminal import format_study
from ratinglab.settings.keys import AUTO
from ratinglab.settings.options import CompareKeys
from ratinglab.tracking import stored
from ratinglab.tracking.links import artifact_link, leaderboard_link
from ratinglab.tracking.registry import champion_uri
from ratinglab.tracking.runs import PARENT, Run, description_tag, start_run
from ratinglab.tracking.store import open_store


@dataclass(repr=False)
class Comparison:
    """A leaderboard per data set and split, and the run that holds their report."""

    boards: list[Leaderboard]
    run_id: str
    report: str  # where report.html is
    link: str  # where the UI shows it
    champion: str | None = None  # the registered champion's URI
    promotion: str | None = None  # whether the winner became the champion, and why

    @property
    def table(self) -> pd.DataFrame:
        """All leaderboards' rows. `rank` starts again at 1 for each `data`."""
        return all_rows(self.boards)

    def __repr__(self) -> str:
        lines = [f"{format_study(study)}\n" for study in studies(self.boards)]
        lines += [f"report: {self.report}", f"in the UI: {self.link}"]
        if self.champion:
            lines += [str(self.promotion), f"champion: {self.champion}"]
        return "\n".join(lines)


def compare(keys: CompareKeys) -> Comparison:
    """Compare the named runs, or all the experiment's."""
    metric = None if keys.metric == AUTO else keys.metric
    if metric is not None:
        find_metric(metric, 0)
    client = open_store()
    named = stored.named_entries(client, keys.runs.replace(",", " ").split()) if keys.runs else []
    with start_run(client) as tracked:
        say("run %s", tracked.id)
        entries = named or stored.all_entries(client, tracked.experiment_id)
        data = ", ".join(dict.fromkeys(entry.data for entry in entries))
        tracked.describe(f"compare on {data}" if data else "compare", "compare")
        tracked.log_params(keys.as_given())
        boards = rank(entries, metric)
        if not boards:
            raise RatinglabError("this experiment has no finished model runs to compare")
        if keys.register_as and len(boards) > 1:
            raise RatinglabError(
                f"register needs one winner, but these runs are on {len(boards)} different data "
                "sets or splits: name those of one with runs"
            )
        comparison = log_comparison(tracked, None, boards)
        if keys.register_as:
            comparison.promotion = promote(client, boards[0], keys.register_as, keys)
            comparison.champion = champion_uri(keys.register_as)
            tracked.log(tags={"ratinglab.promotion": comparison.promotion})
    return comparison


def log_comparison(
    tracked: Run, experiment: str | None, boards: list[Leaderboard], failures: Sequence[str] = ()
) -> Comparison:
    """Log the report, the data and the winner, and say where the UI shows the leaderboards."""
    found = studies(boards)
    failed = [f"Failed: {failure}" for failure in failures]
    with tracked.artifacts() as folder:
        head: list[Block] = [Heading(experiment or "Runs compared", 1), *map(Paragraph, failed)]
        write_html([*head, *comparison_blocks(found, folder, level=2)], folder)
    for name, digest in {(e.data, e.data_digest) for board in boards for e in board.entries}:
        tracked.log_dataset(name, digest)
    said = [f"{study_verdict(study)} Data: {study.data}." for study in found]
    text = "\n\n".join(map(escape, [*said, *failed, "The report is the artifact report.html."]))
    metrics, tags = _winner(found[0]) if len(found) == 1 else ({}, {})
    tracked.log(metrics, tags=tags | description_tag(text))
    if experiment and len(boards) > 1:  # one link for all its seeds
        filters = [(boards[0], PARENT, tracked.id)]
    else:
        filters = [(board, stored.SPLIT_DIGEST, board.entries[0].split_digest) for board in boards]
    for board, tag, value in filters:
        link = leaderboard_link(tracked, tag, value, board.metric, board.parts, board.list_length)
        say("leaderboard%s: %s", f" of {board.data}" if len(filters) > 1 else "", link)
    file = f"{tracked.fetch().info.artifact_uri}/report.html"
    return Comparison(boards, tracked.id, file, artifact_link(tracked, "report.html"))


def _winner(study: Study) -> tuple[dict[str, float], dict[str, str]]:
    """The first run's scores, or their means over the seeds, and tags with its name and data."""
    if study.over_seeds is None:
        best, suffix = study.boards[0].table.iloc[0], ""
    else:
        best, suffix = study.over_seeds.iloc[0], "_mean"
    names = [f"{part}_{study.metric.name}" for part in study.parts]
    scores = {f"best_{name}": best[name + suffix] for name in names}
    return scores, {"ratinglab.winner": best["name"], stored.DATA: study.boards[0].entries[0].data}
