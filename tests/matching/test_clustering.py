"""cluster_pairs."""

from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from invented import firms
from pgentity_engine.clustering.keys import Keys
from pgentity_engine.clustering.linkage import agglomerate
from pgentity_engine.clustering.links import Links

NODE = st.integers(0, 11)
PAIRS = st.lists(
    st.tuples(NODE, NODE, st.sampled_from([None, -0.2, 0.1, 0.3, 0.5, 0.7, 0.95, 1])), max_size=40
)


@pytest.fixture
def cluster(db):
    """Returns {(side, id): cluster_id}, and keeps the result as the table `latest`."""
    db.table("pairs", "left_id int, right_id int, score float8")
    db.table("latest", "side text, id text, cluster_id text, cluster_size int")

    def run(pairs, arguments="true"):
        db.execute("DELETE FROM pairs")
        with db.connection.cursor().copy("COPY pairs FROM STDIN") as copy:
            for pair in pairs:
                copy.write_row(pair)
        rows = db.rows(
            f"""WITH gone AS (DELETE FROM latest)
                INSERT INTO latest SELECT * FROM cluster_pairs('pairs', {arguments}) RETURNING *"""
        )
        found = {(side, int(key)): name for side, key, name, _ in rows}
        members = groups(found)
        assert len(found) == len(rows) and all(size == len(members[name]) for *_, name, size in rows)
        return found

    return run


def groups(found):
    members = defaultdict(set)
    for node, name in found.items():
        members[name].add(node)
    return members


def sizes(found):
    return sorted(map(len, groups(found).values()))


def clique(nodes, score=0.9):
    return [(*pair, score) for pair in combinations(nodes, 2)]


def best_scores(pairs, same):
    scores = defaultdict(float)
    for left, right, score in pairs:
        pair = frozenset([("left", left), ("left" if same else "right", right)])
        scores[pair] = max(scores[pair], score or 0)
    return scores


def mean_vote(voters, cluster, pairs, same):
    """The slow and obvious linkage, for rows that have no copies and places to spare."""
    listed = {}
    for left, right, score in sorted((pair for pair in pairs if pair[2] is not None), key=lambda p: p[2]):
        listed[frozenset([("left", left), ("left" if same else "right", right)])] = score
    votes = []
    for row in voters:
        possible = [frozenset([row, other]) for other in cluster if same or row[0] != other[0]]
        scores = [listed[pair] for pair in possible if pair in listed]
        votes.append(sum(scores) / max(len(scores), min(len(possible), 2), 1))
    return sum(votes) / len(votes)


@given(st.lists(st.lists(st.text("abé", max_size=5), max_size=40), max_size=8))
def test_keys_are_numbered_as_a_dict_would(batches):
    keys, seen = Keys(), {}
    for batch in batches:
        numbers = keys.number("".join(f"{key}\0" for key in batch).encode())
        assert numbers.tolist() == [seen.setdefault(key, len(seen)) for key in batch]
    assert keys.strings() == list(seen)


def test_clusters_are_connected_complete_and_the_same_in_any_order(cluster):
    @given(PAIRS, st.booleans(), st.randoms())
    def check(pairs, same, rng):
        found, scores = cluster(pairs, str(same)), best_scores(pairs, same)
        assert set(found) == {node for pair in scores for node in pair}
        assert all(len({*map(found.get, pair)}) == 1 for pair, score in scores.items() if score == 1)
        for members in groups(found).values():
            reached = {min(members)}
            for _ in members:
                reached |= {b for a in reached for b in members if scores[frozenset([a, b])] >= 0.5}
            assert reached == members
        plain = [(left, right, score and min(score, 0.99)) for left, right, score in pairs]
        for one, other in combinations(groups(cluster(plain, str(same))).values(), 2):
            views = [(a, b) for a, b in ((one, other), (other, one)) if len(a) <= len(b)]
            assert min(mean_vote(a, b, plain, same) for a, b in views) < 0.5
        assert cluster(pairs, str(same)) == found
        assert cluster(rng.sample(pairs, len(pairs)) + pairs[:3], str(same)) == found
        assert cluster(pairs, f"{same}, previous => 'latest'") == found

    check()


def test_one_to_one_leaves_no_two_rows_that_prefer_each_other(cluster):
    @given(PAIRS, st.booleans())
    def check(pairs, same):
        found, scores = cluster(pairs, f"{same}, one_to_one => true"), best_scores(pairs, same)
        held = {
            node: scores[frozenset(group)]
            for group in groups(found).values()
            if len(group) == 2
            for node in group
        }
        assert max(sizes(found), default=0) <= 2 and min(held.values(), default=1) >= 0.5
        for pair, score in scores.items():
            assert len(pair) == 1 or score < 0.5 or max(held.get(node, 0) for node in pair) >= score

    check()


@pytest.mark.parametrize("score", [0.55, 0.99])
def test_chains_stars_and_bridges_make_no_giant(cluster, score):
    chain = [(node, node + 1, score - node * 1e-5) for node in range(2000)]
    assert max(sizes(cluster(chain))) <= 4
    assert max(sizes(cluster([(0, node, score) for node in range(1, 500)]))) <= 4
    zigzag = [(node, node + step, score) for node in range(1000) for step in (0, 1)]
    assert max(sizes(cluster(zigzag, "false"))) <= 6
    assert sizes(cluster([*clique(range(5)), *clique(range(5, 10)), (0, 9, score - 0.1)])) == [5, 5]


def test_doubtful_pairs_do_not_split_an_entity(cluster):
    assert sizes(cluster([*clique(range(3)), (3, 0, 0.8), (3, 1, 0.2), (3, 2, 0.2)])) == [4]
    assert sizes(cluster([*clique(range(3)), (3, 0, 0.8), (3, 1, 0.02), (3, 2, 0.02)])) == [1, 3]


def test_what_belongs_together_stays_together(cluster):
    assert sizes(cluster([(1, 2, 0.9), (2, 3, 0.9)])) == [3]
    assert sizes(cluster([(1, 2, 0.9), (2, 3, 0.8)], "true, 0.9")) == [1, 2]
    assert sizes(cluster([(node, 7, 0.6) for node in range(3000)], "false")) == [3001]
    assert sizes(cluster([(node, (node + 1) % 20_000, 1) for node in range(20_000)])) == [20_000]
    # Each of 40 rows lists only 10 of the others.
    assert sizes(cluster([(node, (node + n * n) % 41, 0.9) for node in range(41) for n in range(1, 11)])) == [
        41
    ]


@pytest.mark.parametrize("between", [[(1, 2, 0.01)], [(8, 9, 0.51)]], ids=["listed", "filtered out"])
def test_a_sparse_row_joins_only_one_of_two_people(cluster, between):
    found = cluster([(1, 3, 0.9), (2, 3, 0.9), *between])
    assert found["left", 1] == found["left", 3] != found["left", 2]


def test_no_sparse_row_or_its_copies_join_two_people_of_any_size():
    people = st.tuples(st.integers(1, 25), st.booleans())

    @settings(max_examples=300)
    @given(
        people, people, st.integers(1, 15), st.booleans(), st.booleans(), st.randoms(use_true_random=False)
    )
    def check(first, second, copies, tied, filtered, rng):
        nodes = rng.sample(range(70), 70)
        one, other, sparse = nodes[: first[0]], nodes[25 : 25 + second[0]], nodes[50 : 50 + copies]
        pairs = [*clique(one, 1 if first[1] else 0.97), *clique(other, 1 if second[1] else 0.97)]
        pairs += [*clique(sparse, 1), (*nodes[-2:], 0.5)]
        for person in (one, other):
            score = 0.9 if tied else rng.uniform(0.5, 0.96)
            pairs += [(*pair, score) for pair in product(person, sparse)]
        pairs += [] if filtered else [(*pair, 0.01) for pair in product(one, other)]
        labels = agglomerate(Links.of(*map(np.array, zip(*pairs, strict=True)), 0.5), 70, None, 0.5)
        assert [len({*labels[rows]}) for rows in (one, other, sparse, one + other)] == [1, 1, 1, 2]
        assert labels[sparse[0]] in labels[one + other]

    check()


@pytest.mark.parametrize("size", [30, 300, 1000])
def test_clusters_much_larger_than_k_come_out_whole_and_apart(size):
    rng = np.random.default_rng(size)
    points = rng.normal(size=(size, 6))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    left, right = np.repeat(np.arange(size), 10), np.argsort(distances)[:, 1:11].ravel()
    scores = 0.99 - 0.02 * distances[left, right]
    # Two entities, with one confident mistake between them.
    links = Links.of(
        np.r_[left, left + size, 0], np.r_[right, right + size, size], np.r_[scores, scores, 0.9], 0.5
    )
    labels = agglomerate(links, 2 * size, None, 0.5)
    assert [len({*part}) for part in (labels[:size], labels[size:], labels)] == [1, 1, 2]


def test_a_few_low_pairs_do_not_break_a_cluster(cluster):
    assert sizes(cluster([(a, b, 0.05 if b - a > 3 else 0.9) for a, b in combinations(range(6), 2)])) == [6]


def test_copies_in_the_right_table_share_the_rows_that_list_any_of_them(cluster):
    pairs = [(1, 1, 1), (1, 2, 1), (1, 3, 1), (2, 1, 0.8), (3, 2, 0.6), (4, 3, 0.1)]
    assert sizes(cluster(pairs, "false")) == [1, 6]


def test_ids_name_the_first_row_and_tell_the_sides_apart(cluster):
    assert set(cluster([(10, 9, 0.9)]).values()) == {"9"}
    found = cluster([(1, 1, 0.1), (2, 1, 0.9)], "false")
    assert found == {("left", 1): "left:1", ("left", 2): "left:2", ("right", 1): "left:2"}


def test_ids_outlive_growth_splits_and_merges(cluster):
    def again(pairs):
        found = cluster(pairs, "true, previous => 'latest'")
        return {name: sorted(key for _, key in members) for name, members in groups(found).items()}

    assert again(clique([5, 6, 7])) == {"5": [5, 6, 7]}
    assert again(clique([1, 5, 6, 7, 8])) == {"5": [1, 5, 6, 7, 8]}
    assert again([*clique([1, 6, 7]), (5, 8, 0.9)]) == {"5": [1, 6, 7], "5#2": [5, 8]}
    assert again(clique([5, 6, 7, 1, 8])) == {"5": [1, 5, 6, 7, 8]}
    assert again([(1, 6, 0.9)]) == {"5": [1, 6]}
    assert again([(5, 9, 0.9)]) == {"5#2": [5, 9]}


def test_it_resolves_a_deduplicated_table_with_awkward_keys(db):
    left, right = firms(100)
    rows = [
        (f'{n} "{side}", {{\\}}', *rest) for side, table in enumerate((left, right)) for n, *rest in table
    ]
    db.table("t", "id text, name text, town text", rows)
    db.execute("CREATE VIEW found AS SELECT * FROM dedupe_table('t'); SET default_transaction_read_only = on")
    members = db.rows("SELECT array_agg(id) FROM cluster_pairs('found', true) GROUP BY cluster_id")
    assert {key for (keys,) in members for key in keys} == {row[0] for row in rows}
    assert sum(len(keys) == 2 and keys[0].split()[0] == keys[1].split()[0] for (keys,) in members) >= 95


def test_bad_input_is_named(db):
    db.table("good", "left_id int, right_id int, score numeric", [(1, 2, 0.9)])
    for view, arguments, said in [
        ("SELECT 1 left_id, 2 right_id", "'v', true", "score"),
        ("SELECT 1 left_id, 2 right_id, 'x' score", "'v', true", "a number"),
        ("SELECT 1 left_id, 2 right_id, 85 score", "'v', true", "85"),
        ("SELECT 1 left_id, 2 right_id, 'NaN'::float8 score", "'v', true", "nan"),
        ("SELECT 1 left_id, NULL right_id, 1 score", "'v', false", "NULL right_id"),
        ("SELECT 1 id, generate_series(1, 2) cluster_id", "'good', true, previous => 'v'", "more than one"),
        ("SELECT 'up' side, 1 id, 1 cluster_id", "'good', false, previous => 'v'", '"up"'),
        ("SELECT 1 id, NULL cluster_id", "'good', true, previous => 'v'", "NULL"),
        ("SELECT", "'good', NULL", "same_table"),
        ("SELECT", "'good', true, 2", "min_score"),
        ("SELECT", "'good', true, one_to_one => NULL", "one_to_one"),
    ]:
        db.execute(f"DROP VIEW IF EXISTS v; CREATE VIEW v AS {view}")
        error = db.error(f"SELECT cluster_pairs({arguments})")
        assert (error.sqlstate[:2], said in str(error)) == ("22", True), error
    db.execute(f"SET ROLE {db.role()}")
    assert db.error("SELECT cluster_pairs('good', true)").sqlstate == "42501"
