"""Entity linking, after Bootleg (Orr et al., CIDR 2021).

Each layer imports only later ones: operations, training and evaluation, model, mentions, catalogue, text.
"""
