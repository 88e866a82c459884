"""Learns a Matcher from two tables, with no labels, by searching and scoring samples of them."""
