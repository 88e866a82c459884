"""The demo's data. CI runs the whole demo, from a wheel."""

from pgentity.demo import blocking, linking


class Tables(dict):
    """A stage that keeps what is loaded, and runs nothing."""

    def load(self, name, columns, rows):
        self[name] = list(rows)

    def run(self, about, query):
        pass


def test_geonames_has_what_the_demo_shows():
    tables = Tables()
    blocking.show(tables)
    linking.show(tables)
    assert ("Москва", "RU") in {row[1:] for row in tables["spellings"]}
    assert ("Reno", "town in Texas, United States") in {row[1:3] for row in tables["gazetteer"]}
