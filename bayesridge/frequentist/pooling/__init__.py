"""Mixed models with random intercepts, in the symbols of ``linear/absorbed.py``.

``problem``    finds the joint mode of the coefficients and the levels' effects, given the ratios.
``marginal``   integrates a family's levels out instead, and ``scoring`` maximizes the result.
``reml``       learns the ratios from the ``criterion``, once they are known to be ``identified``.
``scales``     takes a family's ratios on from there, to the marginal likelihood's maximum.
``estimate``   is the penalized estimate given them.
``intervals``  has the mixed model's confidence intervals, and ``information`` a family's variance.
``profile``    is the marginal likelihood along one slope.
"""
