"""The posterior with pooled factors, in the symbols of ``linear/cells.py``.

Factor f's effects are N(0, τ_f²), and τ_f is half Student-t with the scale of y's sd, or of 1 on a
link's scale. x = (φ, θ) holds the other coefficients, and D = [F, B] their columns, as in
``linear/predictor.py``.

Both samplers take one factor at a time, and move its effects together with x (Papaspiliopoulos,
Roberts and Zanella 2020). So a column that is constant within levels mixes like any other, and a
sweep's cost grows only in proportion to the number of levels.
"""
