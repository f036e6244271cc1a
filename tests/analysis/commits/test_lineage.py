from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.commits.lineage import Lineage


def parents(*lines):
    return [(child, parent, True) for line in lines for parent, child in pairwise(line)]


def bases(*pairs):
    return [(commit, base, False) for base, commit in pairs]


@given(st.permutations("abcdefgh"), st.integers(1, 8))
def test_commits_are_ordered_by_ancestry_however_they_arrive_and_whatever_is_missing(order, count):
    arrived = order[:count]
    assert Lineage(parents("abcdefgh")).ordered(arrived) == sorted(arrived)


def test_a_base_comes_first_and_arrival_settles_the_rest():
    lineage = Lineage(bases("ac", "ab", "cd"))
    assert lineage.ordered("dbax") == list("adbx")


@pytest.mark.parametrize(
    ("arrived", "kept"), [("abcdxy", "abxy"), ("abxcdy", "abxy"), ("cdxyab", "abxy")]
)
def test_a_force_push_leaves_the_old_line_behind(arrived, kept):
    assert Lineage(parents("abcd", "bxy")).ordered(arrived) == list(kept)


@pytest.mark.parametrize(
    ("links", "between"),
    [
        (parents("zabcde", "bx"), "bcd"),
        (bases("ab", "bc", "cd", "ad", "ax"), "bcd"),
        (parents("cd") + bases("ac"), "cd"),
        (parents("bcd"), ""),
        (parents("dcba"), ""),
    ],
)
def test_the_commits_between_two_are_those_on_a_path(links, between):
    assert Lineage(links).between("a", "d") == list(between)


def test_a_loop_and_a_long_line_both_end():
    assert sorted(Lineage(parents("abca")).ordered("abc")) == list("abc")
    line = [str(number) for number in range(5000)]
    assert Lineage(parents(line)).between("0", "4999") == line[1:]
