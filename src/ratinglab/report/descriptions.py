"""A run's result and its data in a few sentences, for the UI and for the `report` command."""

from collections.abc import Mapping

from ratinglab.evaluation.metrics import NDCG, RMSE, Metric, find_metric

_PARTS = ("test", "validation", "cv")


def headline_metrics(list_length: int) -> list[Metric]:
    """The one score of predictions, and the one of lists, that are shown first."""
    return [RMSE, find_metric(NDCG.name, list_length)]


def describe_scores(name: str, metrics: Mapping[str, float], list_length: int) -> str:
    """The headline scores that a run logged."""
    sentences: list[str] = []
    for metric in headline_metrics(list_length):
        parts = [part for part in _PARTS if f"{part}_{metric.name}" in metrics]
        if not parts:
            continue
        scores = " and ".join(f"{metrics[f'{p}_{metric.name}']:.4f} on {p}" for p in parts)
        subject = "Its lists score" if sentences else f"{name} scores"
        sentence = f"{subject} {metric.label} {scores}"
        if (popular := metrics.get(f"{parts[0]}_popular_{metric.name}")) is not None:
            sentence += f"; the most popular items score {popular:.4f} on {parts[0]}"
        if metric is RMSE and (unknown := describe_unknown(metrics, parts[0])):
            sentence += f" ({parts[0]}: {unknown})"
        if (refit := metrics.get(f"refit_validation_{metric.name}")) is not None:
            sentence += f". Fitted again on train and test, it scores {refit:.4f} on validation"
        sentences.append(f"{sentence}.")
    return " ".join(sentences) or f"{name} has no scores."


def describe_unknown(metrics: Mapping[str, float], part: str) -> str:
    """The share of a hold-out's rows with an unknown user or item, if any, and the others' RMSE."""
    share, known = metrics.get(f"{part}_unknown_share"), metrics.get(f"{part}_known_rmse")
    if not share:
        return ""
    text = f"{share:.1%} of rows unknown"
    return text if known is None else f"{text}, {known:.4f} on known rows"


def describe_data(data: str, split: str, metrics: Mapping[str, float]) -> str:
    """The data, the split and the rows in each part."""
    counts = {part: metrics.get(f"{part}_rows") for part in ("train", *_PARTS)}
    sizes = ", ".join(f"{part} {count:,.0f}" for part, count in counts.items() if count is not None)
    return f"Data: {data}, {split}. Rows: {sizes}."


def describe_values(values: Mapping[str, str]) -> str:
    """The values of a model's keys."""
    return "Values used: " + ", ".join(f"{name}={value}" for name, value in values.items()) + "."


def describe_exploration(data: str, figures: Mapping[str, float]) -> str:
    """What `eda` found."""
    return (
        f"{data} has {figures['ratings']:,.0f} ratings by {figures['users']:,.0f} users of "
        f"{figures['items']:,.0f} items, so {figures['sparsity']:.1%} of the matrix is empty. "
        f"They run from {figures['lowest_rating']:g} to {figures['highest_rating']:g}, with mean "
        f"{figures['mean_rating']:.2f} and standard deviation {figures['rating_sd']:.2f}."
    )
