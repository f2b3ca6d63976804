"""The Gibbs sampler behind `bayes_mf`, and how its draws become a compact predictor."""
