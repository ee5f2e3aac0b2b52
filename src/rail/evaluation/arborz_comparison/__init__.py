"""The work of the `ArborZComparison` stage: reading qp files, matching rows, the report."""
