"""Opening models of format 1, which named each form by its module and class."""

from typing import Any

from ratinglab.data.sparse_rows import SparseRows
from ratinglab.recommender.history import History

# class: (tag, {old field: new field})
_FORMS: dict[str, tuple[str, dict[str, str]]] = {
    "Catalogue": ("catalogue", {}),
    "Draw": ("draw", {}),
    "Drift": ("drift", {"usual": "means"}),
    "FactWeights": ("fact_weights", {}),
    "Fitted": ("fitted", {}),
    "Ids": ("ids", {}),
    "ItemPeriods": ("item_periods", {}),
    "Kin": ("item_neighbours", {}),
    "Kindred": ("residual_neighbours", {"kin": "neighbours"}),
    "Lists": ("sparse_rows", {"starts": "indptr", "members": "indices", "values": "data"}),
    "Neighbours": ("neighbours", {}),
    "Ordinal": ("ordinal", {"marks": "levels", "cuts": "cutpoints"}),
    "Periods": ("periods", {}),
    "Posterior": (
        "posterior",
        {"spread": "variance", "reach": "half_width", "kindred": "residual_neighbours"},
    ),
    "Projection": ("projection", {}),
    "Rated": ("sparse_rows", {}),
    "Ridge": ("ridge", {}),
    "Scorer": ("scorer", {}),
    "Spread": (
        "predictive_variance",
        {"doubt_curve": "by_count", "noise_ratings": "noise_shrinkage"},
    ),
    "Stars": ("stars", {}),
    "Terms": ("terms", {}),
}


def migrate(path: str, fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The tag and the fields of one form in format 2. Its own parts have been migrated."""
    name = path.rpartition(".")[2]
    tag, renamed = _FORMS[name]
    if name == "Rated":
        rows = SparseRows.from_counts(fields["counts"], fields["items"])
        fields = {"indptr": rows.indptr, "indices": rows.indices}
    elif name == "Fitted":
        scorer = fields["scorer"]
        fields["trained"] = History(scorer.users, scorer.items, fields.pop("rated"))
    elif name == "Drift":
        fields["knots"] = SparseRows.from_counts(fields.pop("counts"), fields.pop("times"))
    elif name == "Kindred":
        counts, items = fields.pop("counts"), fields.pop("items")
        fields["residuals"] = SparseRows.from_counts(counts, items, fields["residuals"])
    elif name == "Posterior":
        fields["unknown_user_effect"], fields["unknown_item_effect"] = fields.pop("strangers")
    return tag, {renamed.get(field, field): value for field, value in fields.items()}
