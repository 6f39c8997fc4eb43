"""Simulated schools of very different sizes: pooling pulls the small ones in the furthest."""

import numpy as np
import pandas as pd
from saving import save

import bayesridge as br

rng = np.random.default_rng(1)
school = np.repeat(np.arange(18), np.geomspace(2, 60, 18).round().astype(int))
pupils = pd.DataFrame({"school": [f"school {j + 1}" for j in school], "programme": school % 2})
pupils["pretest"] = rng.normal(size=len(pupils))
noise = 0.5 * rng.normal(size=18)[school] + rng.normal(size=len(pupils))
pupils["score"] = 0.5 * pupils["pretest"] + 0.3 * pupils["programme"] + noise

result = br.compare("score ~ programme + pretest + (1 | school)", pupils, penalty_factor=0)
print(result)
save(result.plot_pooling(), "pooling")
