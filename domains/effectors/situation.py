"""A question to the root of several effectors. It has a record for each, in which the root fills in
its answer. If any has a claim, the question is who goes first; if none, which jobs to tender."""

import numpy as np

NO_JOB = 0
SITUATION = np.dtype(
    [
        ("state", np.int64),
        ("marginal_value", np.float64),  # of a job that the root now tenders
        ("job", np.int32),
        ("claim", np.int32),
        ("slot", np.int16),  # in which it tenders that job
        ("yields", np.bool_),
    ]
)
