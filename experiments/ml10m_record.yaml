# bayes_mf against the lowest published RMSE on MovieLens 10M: 0.7485, with 90% of the ratings to
# fit on (Bayesian timeSVD++ flipped; Rendle, Zhang and Koren 2019). Ten folds are ten 90:10 cuts.
data: ml-10m
folds: 10
seed: 1
target: {rmse: 0.7485, rows: 10000054}
models:
  - {model: bayes_mf, factors: 128, sweeps: 512}
