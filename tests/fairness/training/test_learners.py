import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairness.training.learners import Classifier, last_step


@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize(("given", "used"), [(None, 1), (2, 2)])
def test_lightgbm_gets_one_thread_unless_the_team_chose(in_pipeline, given, used):
    own = LGBMClassifier(n_estimators=1, n_jobs=given, verbose=-1)
    learner = Classifier(make_pipeline(StandardScaler(), own) if in_pipeline else own)
    fitted = learner.fit(np.arange(50.0)[:, None], np.arange(50) % 2)
    assert last_step(fitted).booster_.params["num_threads"] == used and own.n_jobs == given
