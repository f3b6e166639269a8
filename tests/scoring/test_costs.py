import numpy as np

from oddflow.scoring.costs import cheapest, class_precedence, cost_matrix, least


def test_an_alert_needs_more_than_the_break_even_probability():
    attack = np.array([0.0, 0.19, 0.2, 0.21, 1.0])
    costs = cost_matrix(2, normal=0, miss_cost=4, false_alarm_cost=1)
    verdicts = cheapest(np.column_stack([1 - attack, attack]), costs, precedence=np.array([1.0, 0]))
    assert verdicts.tolist() == [0, 0, 0, 1, 1]


def test_named_costs_cover_many_classes():
    costs = cost_matrix(3, normal=1, miss_cost=9, false_alarm_cost=2)
    assert costs.tolist() == [[0, 9, 2], [2, 0, 2], [2, 9, 0]]


def test_rounding_does_not_settle_a_tie():
    assert least(np.array([[0.1 + 0.2, 0.3, 0.4]]), np.array([1.0, 2, 0])).tolist() == [0]


def test_the_commonest_class_comes_first_and_then_the_first_seen():
    assert class_precedence(np.array([1, 0, 2, 2]), 3).tolist() == [2, 1, 0]
