"""Choosing λ: the criteria, cross-validation, and the optimum of each."""
