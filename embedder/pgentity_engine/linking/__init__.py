"""Entity linking, after Bootleg (Orr et al., CIDR 2021).

`operations` is the way in, and `linker` ties these steps together:

1. `mentions` finds the names in a text, and `candidates` lists what each might mean.
2. `passages` cuts the text, and `sentences` has the `encoder` read the parts around the names.
3. `batches` gathers `evidence` and `coherence` as tensors, and `network` scores them.

`training` makes a linker from `inputs`, with data that `examples`, `refinement` and `swaps` add.
`tuning` and `changes` alter a trained one, and `examination` judges it.
"""
