import random

import pytest

from streamsan.fusion import _fusion

FUSIBLE, OPAQUE, BARRIER, VIEW, LIST, COPY = range(6)


def node(role, *operands, size=8, is_random=False):
    return role, list(operands), size, is_random


def stages(*nodes):
    """A group is a list."""
    return [members if is_group else members[0] for members, is_group in _fusion.partition(nodes)]


def test_ops_move_between_the_opaque_ones():
    product = [node(OPAQUE), node(FUSIBLE, 0), node(OPAQUE, 1)]
    assert stages(*product, node(FUSIBLE, 1), node(OPAQUE, 3)) == [0, [1, 3], 2, 4]
    assert stages(*product, node(FUSIBLE, 1, 2), node(FUSIBLE, 3)) == [0, 1, 2, [3, 4]]
    assert stages(node(FUSIBLE), node(BARRIER), node(FUSIBLE, 0)) == [0, 1, 2]


def test_an_op_joins_the_side_where_it_saves_more_bytes():
    def with_result(size):
        chain = [node(FUSIBLE, size=8), node(FUSIBLE, 0, size=size), node(OPAQUE, 0)]
        return stages(*chain, node(FUSIBLE, 1, 2))

    assert with_result(4) == [[0, 1], 2, 3]
    assert with_result(16) == [0, 2, [1, 3]]


def test_views_are_repeated_and_end_no_group():
    assert stages(node(FUSIBLE), node(VIEW, 0), node(FUSIBLE, 1), node(OPAQUE, 1, 2)) == [
        [0, 1, 2],
        1,
        3,
    ]


def test_copies_are_batched_while_they_fit_the_cache():
    def groups(size):
        layers = [[node(COPY, 0, size=size), node(OPAQUE, 2 * i + 1)] for i in range(4)]
        made = stages(node(OPAQUE, size=0), *(each for layer in layers for each in layer))
        return [each for each in made if isinstance(each, list)]

    assert groups(8) == [[1, 3, 5, 7]]
    assert groups(30 << 20) == [[1, 3], [5, 7]]


@pytest.mark.parametrize("seed", range(300))
def test_any_run_keeps_its_dependencies_barriers_and_random_order(seed):
    choose, nodes = random.Random(seed), [node(OPAQUE)]
    for place in range(1, choose.choice([10, 60, 400])):
        role = choose.choices(range(6), [choose.choice([6, 200]), 3, 0.3, 2, 0.5, 1])[0]
        operands = {
            max(0, place - int(choose.expovariate(0.2)) - 1)
            for _ in range(1 if role == VIEW else choose.randint(1, 3))
        }
        draws = role in (FUSIBLE, OPAQUE) and choose.random() < 0.1
        nodes.append(node(role, *operands, size=choose.choice([0, 1, 8, 64]), is_random=draws))
    order, available = [], set()
    for members, is_group in _fusion.partition(nodes):
        for member in members:
            assert set(nodes[member][1]) <= available | set(members[: members.index(member)])
        ops = [each for each in members if nodes[each][0] not in (VIEW, LIST)]
        available.update(ops if is_group else members)
        order += ops
    assert sorted(order) == [i for i, each in enumerate(nodes) if each[0] not in (VIEW, LIST)]
    draws = [i for i in order if nodes[i][3]]
    assert draws == sorted(draws)
    for place, barrier in enumerate(order):
        if nodes[barrier][0] == BARRIER:
            assert max(order[: place + 1]) == barrier == min(order[place:])
