# The first study, whole. Its own data is ml-10m: ratinglab experiment --data ml-10m
data: sample
split: random
seed: 1
target: {rmse: 0.8649, rows: 10000054}  # the course's goal, on MovieLens 10M only
eda: true
clip: false  # the study neither clips nor shrinks its baselines
models:
  - {model: random, label: Random prediction}
  - {model: mean, label: Mean}
  - {model: biases, label: Movie effect, effects: movie}
  - {model: biases, label: Movie and user effects}
  - {model: time_bias, label: "Movie, user and time effects"}
  - {model: linear_genres, label: Regression on genre}
  - {model: linear_era, label: Regression on era and decade}
  - {model: mf, label: Matrix factorization, clip: true}
