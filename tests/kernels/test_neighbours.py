import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ratinglab.data.sparse_rows import SparseRows
from ratinglab.kernels import neighbour_lists, similarities, tallies
from ratinglab.kernels import neighbours as kernel

MEASURES = st.tuples(st.integers(0, 3), st.integers(1, 3), st.sampled_from([1.0, 100.0]))
DENSITIES = st.sampled_from([0.015, 0.1, 0.5])  # sparse rows take other paths through the kernel


def plain_similarity(a, b, measure):
    """Of two dense rows, with NaN where there is no rating."""
    kind, support, shrinkage = measure
    both = ~np.isnan(a + b)
    a, b, n = a[both], b[both], both.sum()
    if n < support:
        return 0.0
    if kind == similarities.MSD:
        return 1 / (np.mean((a - b) ** 2) + 1)
    ab, aa, bb = a @ b, a @ a, b @ b
    if kind == similarities.PEARSON:
        ab, aa, bb = n * ab - a.sum() * b.sum(), n * aa - a.sum() ** 2, n * bb - b.sum() ** 2
    shrink = (n - 1) / (n - 1 + shrinkage) if kind == similarities.PEARSON_BASELINE else 1
    return ab / np.sqrt(aa * bb) * shrink if aa * bb else 0.0


def plain_row(dense, x, measure):
    row = np.array([plain_similarity(dense[x], other, measure) for other in dense])
    row[x] = 1
    return row


def plain_vote(similarities, ratings, vote):
    k, min_k, centre, scale = vote
    voters = np.flatnonzero(~np.isnan(ratings) & (similarities > 0))
    voters = voters[np.argsort(-similarities[voters], kind="stable")[:k]]
    if len(voters) < min_k:
        return np.nan
    return np.average(((ratings - centre) / scale)[voters], weights=similarities[voters])


def make_table(density, random):
    """Whole numbers, so that many similarities tie exactly."""
    dense = random.integers(-2, 4, (120, 25)).astype(float)
    dense[random.random(dense.shape) > density] = np.nan
    x, y = (codes.astype(np.int32) for codes in np.nonzero(~np.isnan(dense)))
    by_x = SparseRows.group(x, len(dense), y, dense[x, y])
    return dense, by_x, by_x.transposed(dense.shape[1])


@given(MEASURES, DENSITIES)
def test_similarities_equal_plain_numpy(measure, density):
    dense, by_x, by_y = make_table(density, np.random.default_rng(measure[:2]))
    xs, found = np.arange(0, 120, 15, dtype=np.int32), np.zeros((8, 120))
    similarities.similarity_rows(xs, by_x.arrays, by_y.arrays, measure, found)
    np.testing.assert_allclose(found, [plain_row(dense, x, measure) for x in xs], atol=1e-12)


@given(MEASURES)
def test_similarities_hold_across_tiles(measure):
    dense, by_x, _ = make_table(0.5, np.random.default_rng(measure[:2]))
    copies = similarities._TILE // len(dense) + 2
    many = by_x.take(np.tile(np.arange(len(dense)), copies))
    xs, found = np.zeros(1, np.int32), np.zeros((1, len(many)))
    similarities.similarity_rows(xs, many.arrays, many.transposed(25).arrays, measure, found)
    expected = np.tile([plain_similarity(dense[0], other, measure) for other in dense], copies)
    np.testing.assert_allclose(found[0, 1:], expected[1:], atol=1e-12)


@given(MEASURES, DENSITIES, st.integers(1, 12), st.integers(1, 3), st.sampled_from([1, 25]))
def test_votes_equal_plain_numpy(measure, density, k, min_k, asked):
    random = np.random.default_rng([k, min_k])
    dense, by_x, by_y = make_table(density, random)
    vote = k, min_k, random.normal(size=120), random.uniform(0.5, 2, 120)
    xs, ys = np.arange(0, 120, 15, dtype=np.int32), np.arange(asked, dtype=np.int32)
    rows = np.array([plain_row(dense, x, measure) for x in xs])
    expected = np.array([[plain_vote(row, dense[:, y], vote) for y in ys] for row in rows])

    queries, found = (np.zeros(8, np.int64), np.full(8, asked), ys), np.empty(8 * asked)
    voters = by_y.indptr, by_y.indices, by_y.values.astype("f")
    kernel.estimate(xs, queries, by_x.arrays, by_y.arrays, voters, measure, vote, True, found)
    np.testing.assert_allclose(found, expected.ravel(), atol=1e-9)

    raters, found = ~np.isnan(dense[:, 0]), np.empty(8)
    theirs = k, min_k, vote[2][raters], vote[3][raters]
    kernel.estimate_from(rows[:, raters].copy(), dense[raters, 0].astype("f"), theirs, found)
    np.testing.assert_allclose(found, expected[:, 0], atol=1e-9)


def test_sum_across_equals_bincount():
    random = np.random.default_rng(0)
    codes, others = random.integers(9, size=(2, 200), dtype=np.int32)
    effect = random.normal(size=9)
    expected = np.bincount(codes, effect[others], 11)
    np.testing.assert_array_equal(kernel.sum_across(codes, 11, others, effect), expected)


@given(st.sampled_from([1, 2, 1000, 2**20 + 1]), st.sampled_from([0.0, 1.0, 1e6]))
def test_packed_entries_keep_the_y_and_just_exceed_the_rating(count, spread):
    random = np.random.default_rng(count)
    ys, ratings = random.integers(count, size=200), random.uniform(-spread, spread, 200)
    entries, mask, unit = tallies.pack(ys, ratings)
    np.testing.assert_array_equal(entries & mask, ys)
    surplus = (entries * unit - ratings) / max(spread, 1)
    assert surplus.min() > -1e-12 and surplus.max() < 0.005


def test_describe_finds_the_cap_and_what_lies_above_it():
    ratings = np.array([1.0, 5.0, 2.0, 4.0, -1.0, -3.0])
    found = neighbour_lists.describe(np.array([0, 4, 4, 6]), ratings, 3)
    np.testing.assert_array_equal(found, [[3, 0, -2], [5, 0, -1], [2, 0, -3], [5, 0, 2]])
