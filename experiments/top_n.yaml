# What comes next: each user's latest rows are held out, and the models are ranked by their lists.
# With clicks, leave out the two rating models.
data: sample
split: auto
seed: 1
metric: ndcg
models:
  - popular
  - als
  - ease
  - ranker
  - {model: mf, trials: 0}
  - {model: bayes_mf, sweeps: 100}
