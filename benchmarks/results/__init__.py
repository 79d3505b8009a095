"""Everything that docs/results.md, the README's headline figures and the guides' pictures are made from."""
