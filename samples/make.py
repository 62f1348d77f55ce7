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

# A year of daily weather, with a few readings lost.
with (HERE / "weather.csv").open("w", encoding="utf-8") as table:
    table.write("date,temperature,rain_mm,visitors\n")
    for number, date in enumerate(np.arange("2025-01-01", "2026-01-01", dtype="datetime64[D]")):
        celsius = 10 - 9 * np.cos(2 * np.pi * (number - 20) / 365) + random.normal(0, 2.5)
        rain = "NA" if random.random() < 0.02 else f"{max(random.normal(0, 5), 0):.1f}"
        table.write(f"{date},{celsius:.1f},{rain},{random.poisson(200 + 10 * celsius)}\n")
