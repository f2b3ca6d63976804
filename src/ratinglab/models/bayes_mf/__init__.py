"""The Gibbs sampler behind `bayes_mf`, and how its draws become a compact predictor.

Read `model`, `fit` and `chain` first. An owner is a user or an item, whichever is being redrawn,
and its partners are the items that it rated or the users who rated it.

A constant that is "set by hand" is a judgement: it was not compared with other values.
"""
