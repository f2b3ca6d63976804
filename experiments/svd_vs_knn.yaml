# The second study: held-out users reveal 20 ratings, and are scored on the rest.
# Its own data is ml-100k: ratinglab experiment --spec svd_vs_knn --data ml-100k
data: sample
split: users
given: 20
seed: 1
models:
  - {model: truncated_svd, label: SVD at rank 35, rank: 35}
  - {model: truncated_svd, label: SVD at rank 20, rank: 20}
  - {model: knn_user, label: User-based neighbours}
  - {model: knn_item, label: Item-based neighbours}
  - {model: biases, label: Movie and user effects}  # what the SVD starts from
