# The first study, whole. Its own data is ml-10m: ratinglab experiment --data ml-10m
data: sample
split: random
seed: 1
target: {rmse: 0.8649, rows: 10000054}  # the course's goal, on MovieLens 10M only
models:
  # The study neither clips nor shrinks its baselines.
  - {model: random, label: Random prediction, clip: false}
  - {model: mean, label: Mean, clip: false}
  - {model: biases, label: Movie effect, effects: movie, clip: false}
  - {model: biases, label: Movie and user effects, clip: false}
  - {model: time_bias, label: "Movie, user and time effects", clip: false}
  - {model: linear_genres, label: Regression on genre, clip: false}
  - {model: linear_era, label: Regression on era and decade, clip: false}
  - {model: mf, label: Matrix factorization}
