"""`pgentity report`, as a browser shows it."""

import subprocess
import sys

import pytest

from browsers import MARKUP, chromium
from invented import load_firms, load_names


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def output(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def report(db, output, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))

    def run(*arguments):
        command = [sys.executable, "-m", "pgentity", "report", "--dsn", db.dsn, "-o", output, *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def show(browser, report, output):
    """Opens a new report, which must load nothing else and raise no error."""
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))

    def run(*arguments):
        done = report(*arguments)
        assert done.returncode == 0, done.stderr
        page.goto(output.as_uri())
        assert (set(requests), errors) == ({output.as_uri()}, [])
        return page

    yield run
    page.close()


def tips(page, chart):
    return page.locator(f"#{chart} svg title").all_text_contents()


def test_the_page_shows_what_sql_says(db, show):
    load_firms(db, 60)
    db.execute(
        """INSERT INTO a VALUES (100, 'Qqq', NULL); INSERT INTO b VALUES (100, 'Www', NULL);
           SELECT block_into('pairs', 'a', 'b', 3);
           CREATE VIEW gold AS SELECT id AS left_id, id AS right_id FROM a WHERE id <> 7"""
    )
    page = show("pairs", "--gold", "gold")
    measured = db.rows("SELECT k, pair_count, recall FROM evaluate_blocking('pairs', 'gold', false)")
    assert tips(page, "recall") == [f"k = {k}: {recall:.1%}" for k, _, recall in measured]
    assert tips(page, "pairs") == [f"k = {k}: {count} pairs" for k, count, _ in measured]
    assert sum(int(tip.split()[3]) for tip in tips(page, "scores")) == measured[-1][1]
    twos = db.value("SELECT count(*) / 2 FROM cluster_pairs('pairs', false) WHERE cluster_size = 2")
    assert f"size 2: {twos} clusters" in tips(page, "clusters")
    assert page.locator("#weights tbody th").all_inner_texts() == ["name", "town"]
    assert page.locator("#false thead th").all_inner_texts() == ["key", "7", "7"]
    left, right = page.locator("#missed td").all()
    assert (left.inner_text(), right.inner_text()) == ("Qqq", "Www")
    assert left.bounding_box()["y"] == right.bounding_box()["y"]
    assert all(bar.bounding_box()["height"] > 1 for bar in page.locator("svg rect").all())
    page.click("#missed summary")
    assert not left.is_visible()
    for width in (360, 1400):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_each_example_has_a_chart_of_evidence_that_adds_up_to_its_score(db, show):
    load_firms(db, 60)
    db.execute("SELECT block_into('pairs', 'a', 'b', 3)")
    page = show("pairs")
    examples = page.locator("#likely article, #borderline article").all()
    assert len(examples) == 12
    for example in examples:
        keys = example.locator("thead th").all_inner_texts()[1:]
        score = db.value("SELECT score FROM pairs WHERE (left_id, right_id) = (%s::int, %s::int)", *keys)
        *terms, total = (float(bits.get_attribute("value")) for bits in example.locator("data").all())
        assert sum(terms) == pytest.approx(total) and 1 / (1 + 2**-total) == pytest.approx(score, abs=1e-4)
        assert f"score {score:.3f}" in example.locator(".total").inner_text()
    assert "other arguments" not in page.content()
    db.execute("UPDATE pairs SET score = 0.5 WHERE rank = 1")
    assert "other arguments" in show("pairs").content()


def test_pairs_whose_scores_cannot_be_repeated_have_no_chart(db, report, output):
    load_firms(db, 20)
    db.table("verdicts", "left_id int, right_id int, is_match bool", [(1, 1, True)])
    db.execute(
        """SELECT block_into('cosines', 'a', 'b', method => 'lexical');
           SELECT block_into('judged', 'a', 'b', labels => 'verdicts'); DELETE FROM a WHERE id = 1"""
    )
    for pairs in ("cosines", "judged"):
        done = report(pairs)
        assert (done.returncode, "no chart of evidence" in done.stderr) == (0, True)
        assert 'class="evidence"' not in output.read_text() and "<th>town</th>" in output.read_text()


def test_the_users_text_stays_text(db, show):
    column = '"<b>{0}</b>"'
    db.table('"<i>t"', f"id text, {column} text", [(f"<u>{n}", f"{MARKUP} {n}") for n in range(2)])
    db.execute("""SELECT dedupe_into('"<s>p"', '"<i>t"')""")
    page = show('"<s>p"')
    assert page.locator("img, i, u, s, table b, article b").count() == 0
    assert "<b>{0}</b>" in page.locator("#borderline .evidence").inner_text()
    assert page.locator("h1").inner_text() == "public.<s>p"
    assert sorted(page.locator("#borderline td").all_inner_texts()) == [f"{MARKUP} 0", f"{MARKUP} 1"]
    assert sorted(page.locator("#borderline mark").all_inner_texts()) == ["0", "1"]


def test_any_table_of_pairs_will_do_even_an_empty_or_stale_one(db, report, output):
    load_firms(db, 20)
    db.execute("CREATE TABLE plain AS SELECT * FROM block_tables('a', 'b', 2)")
    assert "--left" in report("plain").stderr
    assert report("plain", "--no-same-table").returncode == 0
    assert "Estimated recall" in output.read_text() and "Use --left and --right" in output.read_text()
    db.execute("TRUNCATE a")
    assert report("plain", "--left", "a", "--right", "b").returncode == 0
    assert "(gone)" in output.read_text()
    db.execute("TRUNCATE plain")
    assert report("plain", "--left", "a", "--right", "b").returncode == 0
    assert "No pair has a rank" in output.read_text()


def test_it_replaces_only_its_own_file(db, report, output):
    load_names(db, "t", ["Acme", "Acme Ltd"])
    db.execute("SELECT dedupe_into('pairs', 't')")
    assert 'relation "nothing" does not exist' in report("nothing").stderr
    assert list(output.parent.iterdir()) == []
    output.write_text("mine")
    done = report("pairs")
    assert (done.returncode, "did not make" in done.stderr, output.read_text()) == (1, True, "mine")
