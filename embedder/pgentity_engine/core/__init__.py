"""What matching, embedders, clustering and linking all build on."""
