"""Computing the posterior: by quadrature, by our Markov chains, or by PyMC's."""
