"""Mention detection and candidate generation. It needs no PyTorch."""
