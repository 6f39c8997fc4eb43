"""Simulated reaction times over a week of short sleep: each subject slows at their own rate."""

import numpy as np
import pandas as pd
from saving import save

import bayesridge as br

rng = np.random.default_rng(2)
subject, days = np.divmod(np.arange(96), 8)
start, change = rng.normal([250, 10], [25, 6], (12, 2))[subject].T
trial = pd.DataFrame({"subject": subject, "days": days})
trial["reaction"] = start + change * days + rng.normal(0, 30, len(trial))
trial = trial[(subject > 3) | np.isin(days, [0, 4, 7])]  # four came only three times

result = br.compare("reaction ~ days + (days | subject)", trial)
print(result)
save(result.plot_pooling(), "random_slopes")
