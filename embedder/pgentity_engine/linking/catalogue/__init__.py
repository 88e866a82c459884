"""The entities to link to, with their names, graph and slices. It needs no PyTorch."""
