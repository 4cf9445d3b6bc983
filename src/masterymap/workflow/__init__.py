"""What the Snakemake rules call, and the launcher around them. docs/operation.md gives the design."""
