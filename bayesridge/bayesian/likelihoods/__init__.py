"""The distribution of the response given the linear predictor η: one module for each family."""
