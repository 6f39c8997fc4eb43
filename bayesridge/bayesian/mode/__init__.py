"""The posterior mode, found from a PyMC model's graph and nothing else.

Throughout, x is one vector that holds all the variables searched over, and H is the negative
Hessian of the smooth part of the log-density.

``graph``      takes the log-density's terms from the model, with PyMC's own ``formulas``.
``reading``    reads a term as linear ``maps``, elementwise ``curves`` and group ``norms``. A
               curve's derivatives are exact (``jets``), and ``identities`` keep its digits.
``density``    adds the terms up, keeping apart the priors' ``kinks`` and any ``other_terms``.
``curvature``  holds H and solves with it.
``climb``      maximizes a quadratic less absolute values, and ``climb_groups`` one less norms.
``search``     runs Newton's method, and ``concavity`` tests whether its end is the only mode.
"""
