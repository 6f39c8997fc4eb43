"""Mixed models with random intercepts, in the symbols of ``linear/absorbed.py``.

``problem``    finds the joint mode of the coefficients and the levels' effects, given the ratios.
``reml``       learns the ratios from the ``criterion``, once they are known to be ``identified``.
``estimate``   is the penalized estimate given them, and ``tuning`` chooses its λ.
``intervals``  has the mixed model's confidence intervals.
"""
