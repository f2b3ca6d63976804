"""Opening models of format 1, which named each form by its module and class."""

from typing import Any

from ratinglab.data.sparse_rows import SparseRows
from ratinglab.recommender.history import History

# class: (tag, {old field: new field})
_FORMS: dict[str, tuple[str, dict[str, str]]] = {
    "Catalogue": ("catalogue", {}),
    "Draw": ("draw", {}),
    "Drift": ("drift", {}),
    "FactWeights": ("fact_weights", {}),
    "Fitted": ("fitted", {}),
    "Ids": ("ids", {}),
    "ItemPeriods": ("item_periods", {}),
    "Kin": ("item_neighbours", {}),
    "Kindred": ("residual_neighbours", {}),
    "Lists": ("sparse_rows", {"starts": "indptr", "members": "indices", "values": "data"}),
    "Neighbours": ("neighbours", {}),
    "Ordinal": ("ordinal", {}),
    "Periods": ("periods", {}),
    "Posterior": ("posterior", {}),
    "Projection": ("projection", {}),
    "Rated": ("sparse_rows", {}),
    "Ridge": ("ridge", {}),
    "Scorer": ("scorer", {}),
    "Spread": ("predictive_variance", {}),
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
    return tag, {renamed.get(field, field): value for field, value in fields.items()}
