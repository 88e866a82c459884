"""The tuple embedders of DeepBlocker (Thirumuruganathan et al., VLDB 2021). Start at `methods`.

Only `recipe` and `spelling` can be imported without PyTorch.
"""
