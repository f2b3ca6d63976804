"""The form that `bayes_mf` ends in, and the terms that only it has."""
