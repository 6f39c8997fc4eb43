"""The posterior mode, found from a PyMC model's graph and nothing else.

Throughout, x is one vector that holds all the variables searched over, and H is the negative
Hessian of the smooth part of the log-density.

``graph``      takes the log-density's terms from the model, and evaluates them as PyTensor would.
``reading``    reads a term as linear maps and elementwise ``curves``, whose derivatives are exact.
``density``    adds the terms up, with the ``kinks`` of the priors kept apart.
``curvature``  holds H and solves with it.
``climb``      maximizes a quadratic with kinks.
``search``     runs Newton's method, and ``concavity`` tests whether its end is the only mode.
"""
