"""The posterior mode, found from a PyMC model's graph and nothing else.

Throughout, x is one vector that holds all the variables searched over, and H is the negative
Hessian of the smooth part of the log-density.

``graph``      takes the log-density's terms from the model.
``reading``    reads a term as linear ``maps`` and elementwise ``curves``, whose derivatives are
               exact (``jets``).
``coupled``    takes a term that is neither, but is a function of one linear map.
``density``    adds the terms up, keeping apart the priors' ``kinks``: absolute values and norms.
``curvature``  holds H and solves with it.
``climb``      maximizes a quadratic less absolute values, and ``climb_groups`` one less norms.
``search``     runs Newton's method, and tests whether its end is the only mode.
"""
