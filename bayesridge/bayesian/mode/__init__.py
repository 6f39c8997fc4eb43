"""The posterior mode, found from a PyMC model's graph and nothing else."""
