"""The GIL, Ctrl-C, threads and forks."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from libraries import assert_same

import onefold

X = np.random.default_rng(7).normal(size=(3000, 200))
ENDLESS = np.broadcast_to(X[0, :64, None], (64, 2**40))
CLOUD = np.random.default_rng(7).random((3_000_000, 3), np.float32)

# Each would take a quarter of an hour or more.
LONG_CALLS = {
    "sum": lambda: onefold.sum(ENDLESS),
    "var-of-rows": lambda: onefold.var(ENDLESS, 1),
    "one-thread": lambda: onefold.argmax(ENDLESS, 1, threads=1),
    "dot": lambda: onefold.dot(ENDLESS[0], ENDLESS[1]),
    "histogram": lambda: onefold.histogram(ENDLESS, 5, (0, 1)),
    "median": lambda: onefold.median(ENDLESS, 1),
    "groups": lambda: onefold.group_reduce(ENDLESS, np.broadcast_to(0, ENDLESS.shape), groups=1),
    "largest-label": lambda: onefold.group_reduce(ENDLESS, np.broadcast_to(0, ENDLESS.shape)),
    "bincount": lambda: onefold.bincount(np.broadcast_to(0, 2**46)),
    "segments": lambda: onefold.segment_reduce(ENDLESS[0], [0, 2**39, 2**40]),
    "summary": lambda: onefold.Summary().add(ENDLESS),
    "pair-histogram": lambda: onefold.pair_histogram(CLOUD, bins=9, range=(0, 2)),
    "pair-sum": lambda: onefold.pair_sum(CLOUD),
    "pair-range": lambda: onefold.pair_histogram(CLOUD, bins=9),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_ends_a_long_call(name):
    # The timer's thread runs only if the call has released the GIL.
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            LONG_CALLS[name]()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert onefold.sum(np.ones(1_000_000)) == 1_000_000


def several_calls(scale=1):
    x = X * scale
    return (
        onefold.sum(x),
        onefold.std(x, 0),
        onefold.median(x),
        onefold.pdist(x[:200]),
        *onefold.nearest(x[:200]),
    )


def test_threads_call_at_once_and_share_a_summary():
    summary = onefold.Summary()
    with ThreadPoolExecutor(6) as pool:
        for scale, found in enumerate(pool.map(several_calls, range(12))):
            assert_same(found, several_calls(scale))
        list(pool.map(lambda row: summary.add(X[row], row * X.shape[1]), range(len(X))))
    assert_same(summary.result(), onefold.describe(X))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_calls_work_after_a_fork():
    expected = several_calls()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for found in pool.map_async(several_calls, [1, 1]).get(120):
            assert_same(found, expected)
