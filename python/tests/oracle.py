"""Exact answers from `fractions`, rounded by a routine that shares nothing with the library."""

import math
from fractions import Fraction

import numpy as np


def rounded(value, dtype):
    """The nearest float to a Fraction, ties to even; or NaN for None."""
    info = np.finfo(dtype)
    if value is None:
        return info.dtype.type(math.nan)
    size = abs(value)
    if size == 0:
        return info.dtype.type(0)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    nearest = round(size / unit) * unit
    result = math.inf if nearest >= 2**info.maxexp else float(nearest)
    return info.dtype.type(-result if value < 0 else result)


def root(value):
    """A Fraction that rounds like the square root: the root, or the middle of a tiny interval around it."""
    scale = 2**2400
    whole = math.isqrt(value.numerator * scale**2 // value.denominator)
    return Fraction(2 * whole + (Fraction(whole, scale) ** 2 != value), 2 * scale)


def exact(values):
    values = np.asarray(values)
    return [
        Fraction(item)
        for item in (values if values.dtype.kind in "biu" else values.astype("f8")).ravel().tolist()
    ]


def variance(items, ddof):
    mean = sum(items) / len(items)
    return sum((item - mean) ** 2 for item in items) / (len(items) - ddof)


def weighted_moments(items, weights, ddof):
    """The sum, the mean and the variance. None stands for NaN."""
    total, weight = sum(w * item for w, item in zip(weights, items, strict=True)), sum(weights)
    if weight == 0:
        return total, None, None
    squares = sum(w * (item - total / weight) ** 2 for w, item in zip(weights, items, strict=True))
    return total, total / weight, squares / (weight - ddof) if weight > ddof else None


def shape_moments(items):
    """The skewness, as `root` gives one, and the kurtosis. None stands for NaN."""
    mean = sum(items) / len(items)
    m2, m3, m4 = (sum((item - mean) ** power for item in items) / len(items) for power in (2, 3, 4))
    if m2 == 0:
        return None, None
    return root(m3**2 / m2**3) * (-1 if m3 < 0 else 1), m4 / m2**2 - 3


def quantile(items, q):
    ordered = sorted(items)
    place = Fraction(q * (len(items) - 1))
    low = math.floor(place)
    return ordered[low] + (place - low) * (ordered[math.ceil(place)] - ordered[low])
