import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from overbank.api import JointLaw, Study, estimate_indices


def test_a_call_takes_one_thread_and_gives_the_others_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def function(x):
        seen.update(threads())
        return np.sin(x)

    seen, law = set(), JointLaw(Study(inputs={"a": {"law": "uniform", "min": 0, "max": 1}}))
    with threadpool_limits(2):
        estimate_indices(function, law, seed=0)
        assert (seen, threads()) == ({1}, {2})
