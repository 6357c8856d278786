"""Seeding for a while leaves the caller's generators as they were."""

import numpy as np
import pytest

from bdlbook._support.seeds import seeded


@pytest.mark.filterwarnings("ignore:get_state and legacy")
def test_numpy_may_have_another_kind_of_generator():
    usual = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.PCG64(1))
    try:
        with seeded(0):
            np.random.random()
        assert np.random.random() == np.random.default_rng(1).random()
    finally:
        np.random.set_bit_generator(usual)
