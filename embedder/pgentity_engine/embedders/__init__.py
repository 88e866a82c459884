"""The tuple embedders of DeepBlocker (Thirumuruganathan et al., VLDB 2021). Start at `methods`.

A `lexicon` reads records as `tuples`. A network made of `encoders` embeds them, and learns from `tasks`.
"""
