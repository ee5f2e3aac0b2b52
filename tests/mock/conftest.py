import numpy as np
import pytest

from arborz.mock import SURVEYS, make_mock


@pytest.fixture(scope="session")
def mocks():
    return {survey: make_mock(survey, 30_000, seed=1) for survey in SURVEYS}


@pytest.fixture(scope="session")
def magnitudes(mocks):
    return {
        name: np.column_stack([mocks[name][column] for column in survey.mag_columns])
        for name, survey in SURVEYS.items()
    }
