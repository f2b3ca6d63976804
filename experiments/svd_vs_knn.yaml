# The second study: held-out users reveal 20 ratings, and are scored on the rest.
# Its own data is ml-100k: ratinglab experiment --spec svd_vs_knn --data ml-100k
data: sample
split: users
given: 20
seed: 1
eda: true
# Each method has the shrinkage or the similarity that did best on inner cuts of train, as the mean
# over three seeds of the sample and of ml-100k.
models:
  - {model: truncated_svd, label: SVD, rank: [20, 35], shrinkage: 4}
  - {model: knn_user, label: User-based neighbours, similarity: msd}
  - {model: knn_item, label: Item-based neighbours, similarity: msd}
  - {model: biases, label: Movie and user effects, shrinkage: 4}  # what the SVD starts from
