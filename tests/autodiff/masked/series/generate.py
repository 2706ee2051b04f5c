"""Writes pandas.safetensors beside this file: a seeded table with gaps, and what pandas makes of it."""

from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import save_file

rng = np.random.default_rng(0)
table = pd.DataFrame(rng.normal(size=(40, 5)).round(1))
table = table.mask(rng.random(table.shape) < [0, 0.2, 0.5, 0.9, 1])
times = 1_700_000_000_000_000 + np.cumsum(rng.integers(1, 1000, len(table)))
ids = rng.choice([0, 1, 2, 4], len(table))
timed = table.set_axis(times - times[0])
clock = pd.DataFrame(dict.fromkeys(table, times - times[0]), dtype=float)
groups = table.groupby(ids)

results = {
    "x": table,
    "fill_forward": table.ffill(),
    "fill_forward, limit": table.ffill(limit=2),
    "fill_backward": table.bfill(),
    "fill_backward, limit": table.bfill(limit=1),
    "interpolate": table.interpolate(limit_area="inside"),
    "interpolate, extend": table.interpolate(limit_direction="both"),
    "interpolate, times": timed.interpolate("index", limit_area="inside"),
    "time_since_valid": clock - clock.where(table.notna()).ffill(),
    "diff": table.diff()[1:],
    "cummax": table.cummax(),
    "cummin": table.cummin(),
    "cumprod": table.cumprod(),
    "median": table.median(),
    "quantile": table.quantile(0.37, axis=1),
    "windows": table.rolling(4, min_periods=1).mean()[3::3],
    "segment_sum": groups.sum(min_count=1).reindex(range(5)),
    "segment_mean": groups.mean().reindex(range(5)),
    "segment_max": groups.max().reindex(range(5)),
}
arrays = {name: np.ascontiguousarray(result) for name, result in results.items()}
save_file(arrays | {"times": times, "ids": ids}, Path(__file__).with_name("pandas.safetensors"))
