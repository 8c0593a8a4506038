import numpy as np

import kiln

step = kiln.compile("v1 = 0.5 * v + g; p - rate * v1, v1")


def arrays(normal):
    return [normal(*shape) for shape in ((3,), (2, 40), (), (3,))]


def test_lists_give_lists_and_the_rest_is_shared(normal):
    p, v, g = arrays(normal), arrays(normal), arrays(normal)
    new_p, new_v = step.foreach(v, g, p=p, rate=0.25)
    for at in range(4):
        assert np.array_equal(new_v[at], 0.5 * v[at] + g[at])
        assert np.array_equal(new_p[at], p[at] - 0.25 * new_v[at])
    assert step.foreach(v, g, p, [0.25] * 4, out=(p, v)) == (p, v)
    assert all(map(np.array_equal, p + v, new_p + new_v))


def test_one_result_a_traced_function_and_no_items(normal):
    xs, scale = arrays(normal), kiln.jit(lambda x, by=2: x * by)
    want = [x * 2 for x in xs]
    assert all(map(np.array_equal, scale.foreach(xs), want))
    assert scale.foreach(xs, out=xs) is xs and all(map(np.array_equal, xs, want))
    assert scale.foreach([]) == []


def test_one_bad_item_leaves_all_unwritten(normal, refused):
    p, v, g = arrays(normal), arrays(normal), arrays(normal)
    before = [x.copy() for x in p]
    with refused(ValueError, "broadcast"):
        step.foreach(v, [*g[:3], normal(7)], p, 0.1, out=(p, v))
    with refused(ValueError, "one length", "[3, 4]"):
        step.foreach(v, g[:3], p, 0.1, out=(p, v))
    with refused(TypeError, "list"):
        step.foreach(v, g, p, 0.1, out=(p, v[0]))
    assert all(map(np.array_equal, p, before))
