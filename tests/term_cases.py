"""Small data with random slopes and curves."""

import numpy as np
import pandas as pd
from scipy.special import expit

FAMILIES = {"gaussian": "y", "binomial": "yes", "poisson": "count", "negative_binomial": "many"}
FAMILIES["gamma"] = "cost"


def study(rooms=24, each=15, seed=3):
    """Rooms of unequal size in schools of three, crossed with 8 items. t has a curved effect."""
    rng = np.random.default_rng(seed)
    room = np.repeat(np.arange(rooms), rng.integers(each // 2, each * 3 // 2 + 1, rooms))
    n, school = len(room), room // 3
    item, (x, z), t = rng.integers(8, size=n), rng.normal(size=(2, n)), rng.uniform(0, 10, n)
    x, arm = x + 1, rng.choice(["control", "drug"], n)
    own, shared, of_item = (rng.normal(size=(2, count)) for count in (rooms, rooms // 3 + 1, 8))
    eta = 0.4 * x + 0.3 * z + np.sin(t) * np.where(arm == "drug", 1, 0.4) + 0.3 * (arm == "drug")
    eta += 0.6 * own[0, room] + (0.3 * own[0] + 0.4 * own[1])[room] * (x - 1)
    eta += 0.6 * shared[0, school] + 0.5 * of_item[0, item] + 0.4 * of_item[1, item] * z
    return pd.DataFrame(dict(x=x, z=z, t=t, arm=arm, room=room, school=school, item=item)).assign(
        y=rng.normal(eta),
        yes=rng.binomial(1, expit(eta - 0.5)),
        count=rng.poisson(np.exp(eta / 2)),
        many=rng.poisson(rng.gamma(2, np.exp(eta / 2))),
        cost=rng.gamma(3, np.exp(eta / 2)),
    )
