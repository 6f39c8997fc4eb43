"""Mixed models, with pooled factors and smooths, in the symbols of ``linear/absorbed.py``.

``problem``    finds the joint mode of the coefficients and the effects, given their scales.
``marginal``   integrates a family's effects out instead, and ``scoring`` maximizes the result.
``reml``       learns the scales from the ``criterion``, once they are known to be ``identified``.
``scales``     takes a family's scales on from there, to the marginal likelihood's maximum.
``estimate``   is the penalized estimate given them.
``intervals``  has the mixed model's confidence intervals, and ``information`` a family's variance.
``smooths``    has each smooth's degrees of freedom and its test.
"""
