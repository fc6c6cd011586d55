"""The fitted constants of IQ-means, by method. Sizes that only suit a cache or a register stand by their loops."""

# The start by hierarchical splitting
MOST_PARTS = 128  # a level's parts: more give better borders between them, and cost more a point
SAMPLE_A_PART = 256  # points that train each part's centre: time against noise
INNER_ITERATIONS = 8  # Lloyd's steps above the last level, which run on a sample and so cost little
LEAF_ITERATIONS = 2  # and on the last level, where the passes that follow do the same work better
MOST_STARTS, CLUSTERS_OF_ALL_STARTS = 8, 256  # for n_init="auto": a better optimum against time
CHEAP_VALUES = 2_000_000  # and only while all the starts together read no more numbers than this a pass

# Passes of Hartigan's moves
FEWEST_PASSES, MOST_PASSES = 6, 64  # on a large input, later passes gain under half a percent
CHEAP_VISITS = 2_000_000  # of points by passes: a small input gets more passes, up to this much work
POOL_A_PLACE = 10  # short lists come from a pool this many times as long: true neighbours against time
REGION_SIZE = 64  # centres that share a pool: more make it cheaper, and a worse fit for each

# Relocation
MERGE_PARTNERS = 4  # neighbours tried for a cluster that is given up
FEWEST_CUTS, CLUSTERS_A_CUT = 32, 50  # how many of the widest clusters are cut on trial: gain against time
CUT_ITERATIONS = 3  # Lloyd's steps for a cut: fewer underrate its gain
WORTH_ANOTHER_ROUND = 1e-3  # the share of the scatter that a round must save

# Precision: float32 is twice as fast, and is used unless close vectors differ only in its last digits
SPACING_SAMPLE = 512  # vectors whose nearest neighbours are measured
CLOSE_SHARE = 0.05  # the share of those that counts as close: less lets a few near-copies ask for float64
FINEST_SPACING = 1e-3  # their distance, over the length of a vector of the largest values

# The exact search of `predict`
PREFIX_SHARES = (1 / 8, 3 / 16, 1 / 4, 3 / 8, 1 / 2)  # of the axes: more cost more, and rule out more centres
COST_OF_A_CHECK = 70  # an exact distance, against the same products inside a matrix product
TREE_DIMS, TREE_CENTRES = 8, 256  # a k-d tree wins up to so many dimensions, and from so many centres

# The grid of a stream
CELLS_A_CLUSTER = 64  # more cells cost more time than they save distortion
SMALLEST_DEFAULT_SIDE = 512  # for few clusters, a finer grid is still cheap
GRID_DIMS = 256  # principal axes kept: tighter cells against encoding time
SAMPLE_A_WORD, TRIAL_A_WORD = 96, 24  # training vectors, for the grid and for choosing its first axes
TRIAL_STEPS, FINAL_STEPS = 10, 5  # turns of the axes: tighter cells against training time
WORDS_A_REGION, WORDS_A_LIST = 48, 384  # the encoder's two levels: right cells against encoding time

# The second reading of a stream
REREADING_STEPS = 2  # moves through the short lists: nearer centres against time
REREADING_PRIOR = 0.02  # the share of its weight that holds a centre through the first blocks

# Dynamic IQ-means: islands, which are what gaps part
GAP_NEIGHBOURS = 8  # clusters that each is tested against in a round: fewer take more rounds
PASSES_A_ROUND = 4  # between two rounds of merging: fewer leave ragged borders, which look like no gap
CHANCE = 1.5  # k-means picks its members, so its means lie this much further apart than those of random samples
VARIANCE_PRIOR = 2  # a small cluster's variance is pooled with so many typical points: steadiness against bias
MOST_PIECES = 32  # starting clusters in an island that stays whole unasked: a large true cluster against a chain
NORMALITY_DIMS = 8  # principal axes on which a larger island must look Gaussian: more need more points
MOST_SKEWNESS, MOST_KURTOSIS = 0.02, 0.1  # an axis, beyond chance: more lets gapless data collapse

# Dynamic IQ-means: purging
PURGE_NEIGHBOURS = 24  # clusters whose overlaps are summed: more let k fall further as tau nears 1
WIDENING = 1.6  # of each cluster's deviation: more purges more at a given tau, and at last across gaps
