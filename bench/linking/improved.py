"""Refinement, guiding, corrections and compression, through SQL. See docs/improving.md."""

import argparse
from collections import Counter

import psycopg

from bench import harness
from bench.harness import print_header, print_row
from bench.linking import accuracy as linking
from bench.linking import data
from pgentity.server import Server

#: The slices to choose from: each type, and the entities that have a more popular namesake.
_SLICES = """
SELECT unnest(types) AS slice, id AS entity_id FROM entities
UNION ALL
SELECT 'outranked', id FROM (SELECT *, max(popularity) OVER (PARTITION BY title) AS most FROM entities) e
WHERE popularity < most"""
#: A slice with fewer mentions on dev is too noisy to call weak.
_FEWEST_MENTIONS = 30
_CORRECTED_DOCUMENTS = 50
_COLUMNS = "all", "torso", "tail", "unseen", "end to end: precision", "recall", "F1"


class Trial:
    def __init__(self, server: Server, connection: psycopg.Connection, name: str, split: str) -> None:
        self.server, self.connection, self.name, self.split = server, connection, name, split
        self.gold = data.labels(data.read(name, split))
        self.uses = Counter(label[3] for label in data.labels(data.read(name, "train")))

    def load(self) -> None:
        data.load_catalogue(self.connection, self.name)
        data.load_texts(self.connection, "dev", data.read(self.name, "dev"))
        data.load_texts(self.connection, "texts", data.read(self.name, self.split))
        # The counts come from the training labels, so a run without labels goes without them too.
        self.connection.execute("CREATE VIEW uncounted AS SELECT alias, entity_id FROM aliases")

    def train(self, linker: str, inputs: str) -> None:
        cost = harness.timed_query(self.server, f"SELECT train_linker('{linker}', 'entities', {inputs})")
        print(f"(training {linker}: {cost.seconds:.0f} s)", flush=True)

    def score(self, title: str, linker: str) -> None:
        given = linking.linked(self.connection, linker, ", mentions => 'texts_mentions'")
        # The other sets label only some of their names, so they cannot judge finding them.
        found = (
            data.end_to_end(linking.linked(self.connection, linker), self.gold)
            if self.name == "places"
            else []
        )
        print_row(title, *data.accuracies(given, self.gold, self.uses), *found)

    def without_labels(self) -> None:
        self.train("bare", "'uncounted', 'relations'")
        self.score("the catalogue alone", "bare")

    def refined(self) -> None:
        self.train("refined", "'uncounted', 'relations', 'train'")
        self.score("with unlabelled documents", "refined")
        rows = self.connection.execute(
            """SELECT source, count(*), avg((w.entity_id IS NOT DISTINCT FROM m.entity_id)::int)
               FROM weak_labels('refined') w LEFT JOIN train_mentions m USING (document_id, start_pos, length)
               GROUP BY 1 ORDER BY 2 DESC"""
        )
        for source, count, agreeing in rows:
            print(f"({source}: {count:,} weak labels, of which {agreeing:.1%} agree with the withheld ones)")

    def corrected(self) -> None:
        """As a user would who checks some documents, and fixes every error in them."""
        self.connection.execute(
            f"""CREATE TABLE checked AS SELECT * FROM train ORDER BY md5(id) LIMIT {_CORRECTED_DOCUMENTS};
                CREATE TABLE fixes AS
                SELECT * FROM linker_errors('bare', 'checked', 'train_mentions', false)"""
        )
        cost = harness.timed_query(self.server, "SELECT tune_linker('bare', 'train', 'fixes')")
        ((counts,),) = self.connection.execute(
            "SELECT summary -> 'corrections' FROM pgentity.models WHERE name = 'bare'"
        )
        print(f"(tuning: {cost.seconds:.0f} s, {counts})")
        self.score("the catalogue alone, then corrections", "bare")

    def labelled(self) -> None:
        self.train("default", "'aliases', 'relations', 'train', 'train_mentions'")
        self.score("with labels", "default")

    def guided(self) -> None:
        self.connection.execute(
            f"""CREATE VIEW kinds AS {_SLICES};
                CREATE TABLE common AS SELECT * FROM kinds WHERE slice IN (
                  SELECT slice FROM kinds JOIN dev_mentions USING (entity_id)
                  GROUP BY 1 HAVING count(*) >= {_FEWEST_MENTIONS} ORDER BY count(*) DESC, 1 LIMIT 64);
                CREATE TABLE weakest AS SELECT * FROM common WHERE slice = (
                  SELECT slice FROM evaluate_linker('default', 'dev', 'dev_mentions', slices => 'common')
                  WHERE slice IN (SELECT slice FROM common) ORDER BY recall, 1 LIMIT 1)"""
        )
        self.train("guided", "'aliases', 'relations', 'train', 'train_mentions', slices => 'weakest'")

    def compare_guided(self) -> None:
        self.score("with labels, guided", "guided")
        for linker in "default", "guided":
            *_, (name, count, recall) = self.connection.execute(
                f"""SELECT slice, mention_count, recall
                    FROM evaluate_linker('{linker}', 'texts', 'texts_mentions', slices => 'weakest')"""
            )
            print(f'({linker} on "{name}", the weakest slice on dev: {recall:.1%} of {count:,} mentions)')

    def compressed(self) -> None:
        for keep in 0.05, 0:
            ((summary,),) = self.connection.execute("SELECT compress_linker('default', %s)", [keep])
            self.score(
                f"with labels, keeping {keep:.0%} ({summary['entity_embeddings']:,} embeddings)", "default"
            )


STEPS = {
    "refinement": [Trial.without_labels, Trial.refined, Trial.corrected],
    "guiding": [Trial.guided, Trial.compare_guided],
    "compression": [Trial.compressed],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=linking.TEST_SETS)
    parser.add_argument("--parts", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    chosen = parser.parse_args()
    harness.print_machine()
    with harness.scratch_server() as server, harness.connect(server) as connection:
        trial = Trial(server, connection, chosen.set, chosen.split)
        trial.load()
        print_header(chosen.set, *_COLUMNS)
        if chosen.parts != ["refinement"]:
            trial.labelled()
        for step in (step for part, steps in STEPS.items() if part in chosen.parts for step in steps):
            step(trial)


if __name__ == "__main__":
    main()
