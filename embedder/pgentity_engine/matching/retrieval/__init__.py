"""Finds candidates for each query: by TF-IDF over an inverted index, or by nearest vectors."""
