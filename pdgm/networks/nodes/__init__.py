"""The general nodes: sums of `terms`, a rising `scale`, and the `additive` distributions."""
