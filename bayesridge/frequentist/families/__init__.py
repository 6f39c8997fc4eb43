"""Responses that are not Gaussian: one module for each family, then what serves them all."""
