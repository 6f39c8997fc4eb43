"""The posterior with pooled factors and smooths, in the symbols of ``linear/random_terms.py``.

x holds φ and θ of ``linear/predictor.py``, and then the smooths' effects. D holds their columns.

Both samplers take one factor at a time, and move its effects together with x (Papaspiliopoulos,
Roberts and Zanella 2020). So a column that is constant within levels mixes like any other, and a
sweep's cost grows only in proportion to the number of levels.
"""
