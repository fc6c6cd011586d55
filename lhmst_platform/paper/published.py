"""The size and the results of Kontogianni, Mathias and Leibe's experiments on Paris."""

IMAGES = 500_000
CLUSTERED_IMAGES = 73_000
SEEDS = 477

CHANGED_PERCENT = 0.027  # the most edges by which LH-MST differs from the MST, in Figure 4
AGREEING_PERCENT = 100 * 282 / 324  # the medoids of Iconoid Shift that LH-IS finds too, in Table 1
