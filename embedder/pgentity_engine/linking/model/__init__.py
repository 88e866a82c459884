"""The encoder, the features and the network that choose among candidates. Start at `linker`."""
