"""One module for each penalty. ``base`` says what a penalty must know."""

# By name, since importing a kernel loads Numba.
LASSO_KERNEL = f"{__name__}.lasso_kernel"
ELASTIC_NET_KERNEL = f"{__name__}.elastic_net_kernel"
