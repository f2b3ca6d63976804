# Every model with its defaults. The studies' own data sets are ml-10m and ml-100k:
# ratinglab experiment --spec leaderboard --data ml-100k
data: sample
split: random
seed: 1
models:
  - random
  - mean
  - biases
  - time_bias
  - linear_genres
  - linear_era
  - truncated_svd
  - svd
  - knn_user
  - knn_item
  - mf
  - bayes_mf
  - popular
  - ease
  - als
  - ranker
