"""Write the sample files, which are synthetic. Needs NumPy."""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
random = np.random.default_rng(1)

# A day of readings, one every ten seconds, in kelvin.
day = np.linspace(0, 2 * np.pi, 8640)
kelvin = 288 - 5 * np.cos(day) + random.normal(0, 0.2, day.size)
np.save(HERE / "temperatures.npy", kelvin.astype(np.float32))

# Points in the unit cube.
np.save(HERE / "points.npy", random.random((200, 3), np.float32))
