"""The exact neighbour search. It knows nothing of labels or flows.

`index` is the way in. `dedupe` folds identical rows into points, `tree` arranges the points in
boxes, `walk` answers queries, and `search` runs it in blocks that come back as `neighborhoods`.
Where boxes cannot prune, `screen` stands in for them. `radius` finds all rows within a distance.

A distance is always the float64 sum of direct differences, taken column by column from the left,
with no fused or reordered arithmetic. Vector lanes run across rows, never along one. Rounding is
then monotone: the distance to a box never exceeds the distance to a row inside it, so pruning and
ties are exact, and no result depends on row order, batch size or thread count.
"""
